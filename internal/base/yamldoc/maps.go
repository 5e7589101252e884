package yamldoc

import (
	"slices"
	"strings"
	"unicode"

	"gopkg.in/yaml.v3"

	"github.com/corral-nri/corral/internal/base/suggest"
)

// Entries returns the values of a map in order, then those that it takes from
// other maps with "<<". A repeated key is a problem.
func (v Value) Entries() []Value {
	if !v.is(yaml.MappingNode, "a map of key: value") {
		return nil
	}
	var entries, merged []Value
	lines := map[string]int{}
	for i := 0; i < len(v.node.Content); i += 2 {
		key := v.node.Content[i]
		entry := Value{Key: key.Value, Line: key.Line, path: v.pathTo(key.Value), report: v.report}
		entry = entry.at(v.node.Content[i+1])
		first, repeated := lines[key.Value]
		switch {
		case key.Kind != yaml.ScalarNode:
			v.onLine(key.Line).Failf("a key must be a plain word; is this a template that was not filled in?")
		case key.Tag == "!!merge":
			for _, source := range entry.OneOrMore() {
				source.path = v.path
				merged = append(merged, source.Entries()...)
			}
		case repeated:
			entry.failRepeated(first)
		default:
			lines[key.Value] = key.Line
			entries = append(entries, entry)
		}
	}
	for _, entry := range merged {
		if _, overridden := lines[entry.Key]; !overridden {
			lines[entry.Key] = entry.Line
			entries = append(entries, entry)
		}
	}
	return entries
}

func (v Value) onLine(line int) Value {
	v.Line = line
	return v
}

func (v Value) failRepeated(firstLine int) {
	v.Failf("is already set on line %d; remove one of the two", firstLine)
}

func (v Value) pathTo(key string) string {
	if key == "" || len(key) > 63 || strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		key = suggest.Quote(key)
	}
	if v.path == "" {
		return key
	}
	return v.pathWith("." + key)
}

// pathWith stops growing at a length, or a long list deep in a file would take a long text for each item.
func (v Value) pathWith(step string) string {
	const longest = 200
	if len(v.path) > longest {
		return v.path
	}
	return v.path + step
}

// Fields returns a map's values under the given spellings of their keys. Any
// other key is a problem.
func (v Value) Fields(keys ...string) map[string]Value { return v.FieldsAndStrays(keys, nil) }

// FieldsAndStrays is Fields that also returns some keys which belong elsewhere, and never suggests those.
func (v Value) FieldsAndStrays(keys, strays []string) map[string]Value {
	fields, others := v.split(append(slices.Clip(keys), strays...))
	for _, other := range others {
		fix := suggest.Fix(other.Key, keys)
		if other.IsNull() && strings.Contains(other.Key, ":") {
			fix = "put a space after the colon"
		} else if other.IsNull() && strings.IndexFunc(other.Key, unicode.IsDigit) == 0 {
			fix = `inside braces a CPU list needs quotes, as in "0,16"`
		}
		v.onLine(other.Line).Failf("unknown key %s; %s", suggest.Quote(other.Key), fix)
	}
	return fields
}

// Pick is Fields for a format that is someone else's: it ignores other keys,
// and keys without a value.
func (v Value) Pick(keys ...string) map[string]Value {
	fields, _ := v.split(keys)
	for key, field := range fields {
		if field.IsNull() {
			delete(fields, key)
		}
	}
	return fields
}

// Get picks one key.
func (v Value) Get(key string) Value { return v.Pick(key)[key] }

// Has reports whether v is a map with the key. It never complains.
func (v Value) Has(key string) bool { return v.Quiet().Get(key).Present() }

func (v Value) split(keys []string) (fields map[string]Value, others []Value) {
	fields = map[string]Value{}
	for _, entry := range v.Entries() {
		i := indexFold(keys, entry.Key)
		switch {
		case i < 0:
			others = append(others, entry)
		case fields[keys[i]].Present():
			entry.failRepeated(fields[keys[i]].Line)
		default:
			fields[keys[i]] = entry
		}
	}
	return fields, others
}
