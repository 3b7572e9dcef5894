# Prepares a page for lowdown: awk -v docs=FOLDER -f assemble.awk PAGE.md
#
# `<!-- include FILE -->` stands for that page of the manual. Its headings move up a level, its links
# become text, and its tables become lists of definitions, which unlike tables fit a terminal.

function without_links(text,    link, target) {
	while (match(text, /\[[^][]*\]\([^)]*\)/)) {
		split(substr(text, RSTART + 1, RLENGTH - 2), link, /\]\(/)
		target = link[2]
		sub(/#.*/, "", target)
		if (target != "" && target != link[1])
			link[1] = link[1] " (" target ")"
		text = substr(text, 1, RSTART - 1) link[1] substr(text, RSTART + RLENGTH)
	}
	return text
}

function cells_of(row, cells,    count, i) {
	gsub(/\\\|/, "\001", row)
	sub(/^\| */, "", row)
	sub(/ *\|$/, "", row)
	count = split(row, cells, / *\| */)
	for (i = 1; i <= count; i++)
		gsub(/\001/, "|", cells[i])
	return count
}

# With more than one column after the term, each says which it is.
function print_row(row,    cells, count, i, separator) {
	count = cells_of(row, cells)
	if (cells[1] != "")
		printf "\n%s\n", cells[1]
	separator = cells[1] != "" ? ": " : "    "
	for (i = 2; i <= count; i++) {
		if (cells[i] == "")
			continue
		printf "%s%s%s  \n", separator, (columns > 2 && heads[i] != "" ? "*" heads[i] ":* " : ""), cells[i]
		separator = "    "
	}
}

function print_line(line) {
	if (line ~ /^```/)
		in_code = !in_code
	if (in_code) {
		print line
		return
	}

	line = without_links(line)
	if (line !~ /^\|/)
		columns = 0

	if (line ~ /^# / || line ~ /^\|[-:| ]+$/)
		return
	if (line ~ /^## /)
		print toupper(substr(line, 2))
	else if (line ~ /^###/)
		print substr(line, 2)
	else if (line !~ /^\|/)
		print line
	else if (columns == 0)
		columns = cells_of(line, heads)
	else
		print_row(line)
}

$1 == "<!--" && $2 == "include" {
	while ((status = getline line < (docs "/" $3)) > 0)
		print_line(line)
	if (status < 0) {
		print "cannot read " docs "/" $3 > "/dev/stderr"
		exit 1
	}
	next
}

{ print }
