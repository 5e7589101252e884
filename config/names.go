package config

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/corral-nri/corral/internal/base/suggest"
	"github.com/corral-nri/corral/internal/base/yamldoc"
)

var nameRule = "up to " + strconv.Itoa(MaxNameLength) +
	` letters, digits, "-", "_" and ".", starting with a letter or digit`

// isName reports whether text needs no quoting in YAML, a path or a metric's label.
func isName(text string) bool {
	for i := range len(text) {
		c := text[i]
		switch {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9':
		case i > 0 && (c == '-' || c == '_' || c == '.'):
		default:
			return false
		}
	}
	return text != "" && len(text) <= MaxNameLength && !strings.EqualFold(text, "null")
}

// CheckName returns an error unless text is a plain name, as a governor's must be.
func CheckName(text string) error {
	if !isName(text) {
		return fmt.Errorf("%s is not a name; write %s", suggest.Quote(text), nameRule)
	}
	return nil
}

func readName(v yamldoc.Value) string {
	text, ok := v.Scalar("a name")
	if !ok {
		return ""
	}
	if err := CheckName(text); err != nil {
		v.Failf("%v", err)
		return ""
	}
	return text
}

func readLabels(v yamldoc.Value) (labels map[string]string) {
	for _, label := range v.Entries() {
		if labels == nil {
			labels = map[string]string{}
		}
		labels[label.Key] = label.Text()
	}
	return labels
}
