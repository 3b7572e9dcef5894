#include "proto/text/terminal.h"

#include "proto/text/append.h"

bool terminal_is_safe(gunichar character)
{
	return character >= ' ' && !(character >= 0x7f && character <= 0x9f) &&
	       character != 0x061c && character != 0x200e && character != 0x200f &&
	       !(character >= 0x2028 && character <= 0x202e) &&
	       !(character >= 0x2066 && character <= 0x2069);
}

static size_t append_escape(GString *out, gunichar code, bool is_byte)
{
	size_t start = out->len;

	if (code == '\n' || code == '\r' || code == '\t')
		g_string_append(out, code == '\n' ? "\\n" : code == '\r' ? "\\r" : "\\t");
	else
		g_string_append_printf(out, is_byte ? "\\x%02x" : "\\u%04x", code);
	return out->len - start;
}

size_t terminal_append(GString *out, struct text text)
{
	size_t columns = 0;

	for (size_t i = 0, size; i < text.size; i += size) {
		const char *from = text.bytes + i;
		uint8_t byte = (uint8_t)*from;
		gunichar character;

		for (size = 0; i + size < text.size && g_ascii_isprint(from[size]);)
			size++;
		if (size > 0) {
			append_bytes(out, from, size);
			columns += size;
			continue;
		}

		size = 1;
		character = g_utf8_get_char_validated(from, (gssize)(text.size - i));
		if (byte < 0x80 || !g_unichar_validate(character)) {
			columns += append_escape(out, byte, true);
			continue;
		}

		size = (size_t)g_utf8_skip[byte];
		if (!terminal_is_safe(character)) {
			columns += append_escape(out, character, false);
			continue;
		}
		g_string_append_len(out, from, (gssize)size);
		if (!g_unichar_iszerowidth(character))
			columns += g_unichar_iswide(character) ? 2 : 1;
	}
	return columns;
}

char *terminal_escape(const char *string)
{
	GString *out = g_string_new(nullptr);

	terminal_append(out, (struct text){ string, strlen(string) });
	return g_string_free(out, false);
}
