package yamldoc

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/corral-nri/corral/internal/base/suggest"
)

// Value is a place in a document. Reading it as the wrong kind adds to the
// Report and gives a zero result, so that one pass finds every problem. The
// zero Value is an absent key: it reads as zero, without complaint.
type Value struct {
	Key  string // in its map, as written
	Line int    // of the key, if it has one

	path   string
	node   *yaml.Node
	report *Report
}

func (v Value) at(node *yaml.Node) Value {
	v.node = node
	if node.Kind == yaml.AliasNode {
		v.node = node.Alias
	}
	return v
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }

// Present reports whether the key was written.
func (v Value) Present() bool { return v.node != nil }

// IsNull reports whether the key was written without a value.
func (v Value) IsNull() bool { return v.Present() && isNull(v.node) }

// IsMap reports whether v is a map.
func (v Value) IsMap() bool { return v.Present() && v.node.Kind == yaml.MappingNode }

// IsList reports whether v is a list.
func (v Value) IsList() bool { return v.Present() && v.node.Kind == yaml.SequenceNode }

// Quiet returns v for reading without complaints, as in a search of what is someone else's.
func (v Value) Quiet() Value { return new(Report).Of(v) }

// Failf records a problem with v, which must be present.
func (v Value) Failf(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if v.path != "" {
		message = v.path + ": " + message
	}
	v.report.Addf(v.Line, "%s", message)
}

func (v Value) is(kind yaml.Kind, want string) bool {
	switch {
	case !v.Present():
	case v.IsNull():
		v.Failf("has no value; give it %s, or remove it", want)
	case v.node.Kind == kind:
		return true
	case v.IsMap():
		v.Failf("must be %s, not a map", want)
	case v.IsList():
		v.Failf("must be %s, not a list", want)
	default:
		v.Failf("must be %s, not %s", want, suggest.Quote(v.node.Value))
	}
	return false
}

// Text returns a single value as it was written.
func (v Value) Text() string {
	if !v.is(yaml.ScalarNode, "a single value") {
		return ""
	}
	return v.node.Value
}

// Scalar returns a single value without the spaces around it. want describes
// it, for the complaint.
func (v Value) Scalar(want string) (text string, ok bool) {
	if !v.is(yaml.ScalarNode, want) {
		return "", false
	}
	return strings.TrimSpace(v.node.Value), true
}

// Int returns a decimal number between the bounds.
func (v Value) Int(least, most int) int {
	text, ok := v.Scalar("a whole number")
	n, err := strconv.Atoi(text)
	if ok && (err != nil || n < least || n > most) {
		v.Failf("must be a whole number from %d to %d, not %s", least, most, suggest.Quote(text))
		return 0
	}
	return n
}

// Bool also takes the spellings of YAML 1.1, which Kubernetes uses.
func (v Value) Bool() bool {
	text, ok := v.Scalar("true or false")
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
	default:
		if ok {
			v.Failf("must be true or false, not %s", suggest.Quote(text))
		}
	}
	return false
}

// Choice returns the index of the value among choices, or -1.
func (v Value) Choice(choices ...string) int {
	if !v.Present() {
		return -1
	}
	text, ok := v.Scalar("one of " + strings.Join(choices, ", "))
	index := indexFold(choices, text)
	if ok && index < 0 {
		v.Failf("unknown value %s; %s", suggest.Quote(text), suggest.Fix(text, choices))
	}
	return index
}

func indexFold(choices []string, word string) int {
	return slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, word) })
}

// Items returns the members of a list.
func (v Value) Items() []Value {
	if !v.is(yaml.SequenceNode, "a list") {
		return nil
	}
	items := make([]Value, len(v.node.Content))
	for i, node := range v.node.Content {
		path := v.pathWith("[" + strconv.Itoa(i) + "]")
		items[i] = Value{Line: node.Line, path: path, report: v.report}.at(node)
	}
	return items
}

// OneOrMore is Items, but takes a single value for a list of one.
func (v Value) OneOrMore() []Value {
	if v.Present() && !v.IsList() {
		return []Value{v}
	}
	return v.Items()
}
