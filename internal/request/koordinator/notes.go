package koordinator

import (
	"fmt"
	"slices"
	"strings"

	"github.com/corral-nri/corral/internal/request"
)

// notes tell of the labels and annotations that have no effect.
type notes []string

func (n *notes) add(more ...string) { *n = append(*n, more...) }

// ignore tells why a whole annotation does not count.
func (n *notes) ignore(key string, why error) {
	oneLine := strings.ReplaceAll(why.Error(), "\n", "; ")
	n.add(fmt.Sprintf("annotation %s has no effect: %.300s", key, oneLine))
}

// addOtherFields tells of the fields of an annotation that are none of the known ones.
func (n *notes) addOtherFields(key, text string, known ...string) {
	var others []string
	for field := range fieldsOf([]byte(text)) {
		if !slices.ContainsFunc(known, func(name string) bool { return strings.EqualFold(name, field) }) {
			others = append(others, field)
		}
	}
	if others != nil {
		slices.Sort(others)
		n.add("annotation " + key + ": " + request.NoEffect("field", others))
	}
}

// decode lays an annotation over a value, and reports whether there is one and it is well formed.
// It notes a malformed one.
func decode[T any](n *notes, key, text string, value *T) bool {
	if text == "" {
		return false
	}
	if err := unmarshal([]byte(text), value); err != nil {
		n.ignore(key, err)
		return false
	}
	return true
}
