# Bash completion for tracectl. Commands and options come from its --help, so none is listed here.
# shellcheck shell=bash

# Offers the lines of stdin that start with the word so far, after the prefix $1.
_tracectl_offer() {
	local line

	while IFS= read -r line; do
		# Programs choose their names, so nothing that the shell would interpret is offered.
		[[ $1$line == "$cur"* && $line =~ ^[[:alnum:]._@/+-]+$ ]] && COMPREPLY+=("$1$line")
	done
}

# Prints column $2 of the table of `status` whose heading starts with $1.
_tracectl_status() {
	"$tracectl" status 2>/dev/null | awk -v table="$1" -v column="$2" '
		NF == 0 || $1 == "Hidden:" || $1 == "Session" { inside = 0 }
		inside { print $column }
		$1 == table { inside = 1 }'
}

# Prints the placeholder of the option $1, such as FILE, or nothing if it takes no value.
_tracectl_value() {
	[[ $1 =~ ^--?[[:alpha:]][[:alnum:]-]*$ ]] &&
		sed -En "s/^ +($1, --[a-z-]+|(-., )?$1) ([A-Z]+)( .*)?\$/\\3/p" <<<"$help"
}

_tracectl_complete_value() {
	case $1 in
	FILE | DIR) _filedir ;;
	NAME) _tracectl_offer '' < <(_tracectl_status SESSION 1) ;;
	PID) _tracectl_offer '' < <(_tracectl_status PID 1) ;;
	GLOB) _tracectl_offer '' < <(_tracectl_status PID 4) ;;
	PATTERNS) _tracectl_offer "${cur%"${cur##*,}"}" < <(_tracectl_status CATEGORY 1) ;;
	MODE) _tracectl_offer '' < <(grep -e '--mode MODE' <<<"$help" | grep -oP '\(\K[a-z]+') ;;
	FORMAT) _tracectl_offer '' < <(sed -En 's/.*--format FORMAT +//; T; s/(,| or) /\n/gp' <<<"$help") ;;
	esac
}

_tracectl() {
	# shellcheck disable=SC2034 # _init_completion sets them all
	local cur prev words cword split tracectl=$1 command='' help value i

	_init_completion -s || return
	__expand_tilde_by_ref tracectl
	help=$("$tracectl" --help 2>/dev/null) || return

	for ((i = 1; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == -?* && ${COMP_WORDS[i]} != -- ]]; then
			[[ $(_tracectl_value "${COMP_WORDS[i]}") ]] || continue
			[[ ${COMP_WORDS[++i]} == = ]] && ((i++))
		elif [[ ! $command && ${COMP_WORDS[i]} != help ]]; then
			command=${COMP_WORDS[i]}
			help=$("$tracectl" "$command" --help 2>/dev/null) || return
		elif [[ $command && ${help%%$'\n'*} == *COMMAND* ]]; then
			[[ ${COMP_WORDS[i]} == -- ]] && ((i++))
			_command_offset "$i"
			return
		fi
	done

	value=$(_tracectl_value "$prev")
	if [[ $value ]]; then
		_tracectl_complete_value "$value"
	elif [[ $cur != -* && ! $command ]]; then
		_tracectl_offer '' < <(sed -En '/^Commands:/,/^$/ s/^  ([a-z-]+) .*/\1/p' <<<"$help")
	elif [[ $cur != -* && ${help%%$'\n'*} == *COMMAND* ]]; then
		_command_offset "$COMP_CWORD"
	elif [[ $cur != -* && ${help%%$'\n'*} == *FILE* ]]; then
		_filedir
	else
		_tracectl_offer '' < <(sed -En 's/^ +(-., )?(--[a-z-]+).*/\2/p' <<<"$help")
	fi
}

complete -F _tracectl tracectl
