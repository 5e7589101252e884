package yamldoc

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

const (
	saveAsUTF8 = "save the file as UTF-8 text"
	// badEscape is the library's answer to a surrogate pair, which only JSON has.
	badEscape = "found invalid Unicode character escape"
)

// syntaxFixes adds the usual cause to the library's messages. Those of its
// parser, unlike those of its scanner, count lines from 0.
var syntaxFixes = []struct {
	message  string
	fix      string
	fromZero bool
}{
	{message: "did not find expected key", fix: "check the indentation and quotes from this line on", fromZero: true},
	{message: "did not find expected '-'", fix: "check the indentation from this line on", fromZero: true},
	{message: "did not find expected ','", fix: "close the bracket", fromZero: true},
	{message: "did not find expected node content", fix: "finish the value, or quote it", fromZero: true},
	{
		message:  "did not find expected <document start>",
		fix:      "remove what follows the end of the document",
		fromZero: true,
	},
	{message: "could not find expected ':'", fix: "write key: value"},
	{message: "found unexpected end of stream", fix: "close the quote"},
	{
		message: "found character that cannot start",
		fix:     "remove tabs and ``` lines, and quote a value that starts with a symbol",
	},
	{message: badEscape, fix: "write the character itself, not a surrogate pair"},
	{message: "found a tab character", fix: "indent with spaces"},
	{message: "mapping values are not allowed", fix: "check the indentation, and put a space after each colon"},
	{message: "exceeded max depth", fix: fmt.Sprintf("nest at most %d deep", MaxDepth)},
}

// falseSpaces come with text that is copied from a web page. They look like a space, or like
// nothing, and YAML takes them for letters.
var falseSpaces = map[rune]string{
	'\u00a0': "a no-break space (U+00A0)",
	'\u202f': "a narrow no-break space (U+202F)",
	'\u200b': "a zero-width space (U+200B)",
}

// firstFalseSpace returns an empty name if the text has none.
func firstFalseSpace(text string) (offset int, name string) {
	for offset, char := range text {
		if char >= utf8.RuneSelf && falseSpaces[char] != "" {
			return offset, falseSpaces[char]
		}
	}
	return 0, ""
}

// findFalseSpace looks at the keys and values without quotes. One there changes the document's structure
// unseen, and a reader that ignores unknown keys would lose a setting in silence.
func findFalseSpace(node *yaml.Node) *Problem {
	const quoted = yaml.SingleQuotedStyle | yaml.DoubleQuotedStyle | yaml.LiteralStyle | yaml.FoldedStyle
	if node.Style&quoted == 0 {
		_, name := firstFalseSpace(node.Value)
		if name != "" {
			message := "has " + name + "; type a plain space in its place, or quote the value that is to keep it"
			return &Problem{Line: node.Line, Message: message}
		}
	}
	for _, child := range node.Content {
		if problem := findFalseSpace(child); problem != nil {
			return problem
		}
	}
	return nil
}

// addSyntaxError records the decoder's error about a text, with its likely cause.
func (r *Report) addSyntaxError(err error, text string, outerLine func(int) int) {
	line, message := explainSyntax(err, text)
	offset, name := firstFalseSpace(text)
	if name != "" {
		message += fmt.Sprintf("; line %d has %s, which is no space to YAML", outerLine(lineAt(text, offset)), name)
	}
	r.Addf(outerLine(line), "not valid YAML: %s", message)
}

// explainSyntax returns line 0 if it cannot tell.
func explainSyntax(err error, text string) (line int, message string) {
	message = strings.TrimPrefix(err.Error(), "yaml: ")
	if _, err := fmt.Sscanf(message, "line %d:", &line); err == nil {
		_, message, _ = strings.Cut(message, ": ")
	}
	switch {
	case strings.Contains(message, "UTF-8 "), message == "invalid Unicode character":
		return explainBadByte(message, text)
	case strings.HasPrefix(message, "control characters"):
		return explainControl(message, text)
	}
	for _, known := range syntaxFixes {
		if strings.HasPrefix(message, known.message) {
			// The library gives no number for the first line.
			if known.fromZero || line == 0 {
				line++
			}
			return line, message + "; " + known.fix
		}
	}
	return line, fmt.Sprintf("%.120s", message)
}

// explainBadByte finds the byte, of which the library gives neither the place nor the value.
func explainBadByte(message, text string) (int, string) {
	for offset, char := range text {
		if char == utf8.RuneError && !strings.HasPrefix(text[offset:], string(utf8.RuneError)) {
			return lineAt(text, offset), fmt.Sprintf("the byte %#x is not UTF-8; %s", text[offset], saveAsUTF8)
		}
	}
	return 0, message + "; " + saveAsUTF8
}

// explainControl names the control character, unless the text is in another encoding than UTF-8.
func explainControl(message, text string) (int, string) {
	offset := strings.IndexFunc(text, func(char rune) bool { return unicode.IsControl(char) && !isYAMLSpace(char) })
	if offset < 0 || !utf8.ValidString(text) {
		return 0, message + "; " + saveAsUTF8
	}
	char, _ := utf8.DecodeRuneInString(text[offset:])
	return lineAt(text, offset), fmt.Sprintf("%s, and here is %U; remove it, or %s", message, char, saveAsUTF8)
}

func isYAMLSpace(char rune) bool { return strings.ContainsRune("\t\n\r\u0085", char) }

func lineAt(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }
