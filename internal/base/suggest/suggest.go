// Package suggest words the answer to a misspelt name.
package suggest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	maxRunes  = 80 // of a user's text, in a message or a comparison
	maxListed = 16
)

// Quote makes a user's text safe and short enough for a message.
func Quote(text string) string {
	if short := clip(text); short != text {
		return strconv.Quote(short + "...")
	}
	return strconv.Quote(text)
}

func clip(text string) string { return fmt.Sprintf("%.*s", maxRunes, text) }

// Nearest returns the choice that is fewest edits from word, the first of
// equals, and whether it is near enough to be what was meant.
func Nearest(word string, choices []string) (nearest string, likely bool) {
	word = strings.ToLower(clip(word))
	fewest := 0
	for i, choice := range choices {
		lower := strings.ToLower(choice)
		edits := levenshtein.ComputeDistance(word, lower)
		oneStartsTheOther := strings.HasPrefix(lower, word) || strings.HasPrefix(word, lower)
		if len(word) > 2 && oneStartsTheOther {
			edits = min(edits, 2)
		}
		if i == 0 || edits < fewest {
			nearest = choice
			fewest = edits
		}
	}
	mostEdits := min(max(2, len(word)/3), len(word)-1)
	return nearest, nearest != "" && fewest <= mostEdits
}

// Fix says what to write instead of word, which is none of some fixed choices. It lists them all.
func Fix(word string, choices []string) string { return fix(word, choices, choices) }

// FixName is Fix for names of which there can be any number, such as a user's pools. It cuts a long list.
func FixName(word string, names []string) string {
	listed := names
	if len(names) > maxListed {
		listed = append(slices.Clone(names[:maxListed]), "...")
	}
	return fix(word, names, listed)
}

func fix(word string, choices, listed []string) string {
	if nearest, likely := Nearest(word, choices); likely {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return "use one of: " + strings.Join(listed, ", ")
}
