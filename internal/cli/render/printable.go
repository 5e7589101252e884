package render

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode"
)

// JSON prints a result for programs, in a form that is safe on a terminal too.
func JSON[T any](w io.Writer, result T) error {
	text, err := json.MarshalIndent(result, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(w, Printable(string(text)))
	return err
}

// Printable escapes what could steer a terminal, since names and messages quote
// files that others wrote. The escapes are JSON's, so JSON keeps its meaning.
func Printable(text string) string {
	var clean strings.Builder
	for _, r := range text {
		if steersTerminal(r) {
			fmt.Fprintf(&clean, `\u%04x`, r)
		} else {
			clean.WriteRune(r)
		}
	}
	return clean.String()
}

func steersTerminal(r rune) bool {
	if r == '\n' || r == '\t' {
		return false
	}
	return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
}
