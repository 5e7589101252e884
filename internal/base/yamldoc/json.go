package yamldoc

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/yaml.v3"
)

// decodeJSON returns the values of a text that is JSON, one or several in a row. The YAML decoder would refuse
// some of its escapes and characters. The problem is that of a text that starts as JSON and is none, as YAML may.
func decodeJSON(data []byte) ([]*yaml.Node, *Problem) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	text = bytes.TrimPrefix(text, []byte("---"))
	start := bytes.TrimSpace(text)
	if err != nil || len(start) == 0 || start[0] != '{' && start[0] != '[' || !utf8.Valid(text) {
		return nil, nil
	}
	r := jsonReader{decoder: json.NewDecoder(bytes.NewReader(text)), text: text, line: 1}
	r.decoder.UseNumber()
	end := len(bytes.TrimRight(text, " \t\r\n"))
	var roots []*yaml.Node
	for r.offset < end {
		root, err := r.value(1)
		if err != nil {
			return nil, &Problem{Line: r.line, Message: err.Error()}
		}
		roots = append(roots, root)
	}
	return roots, nil
}

// A jsonReader builds the nodes that the YAML decoder would.
type jsonReader struct {
	decoder      *json.Decoder
	text         []byte
	offset, line int // of the end of the last token
}

func (r *jsonReader) token() (json.Token, error) {
	token, err := r.decoder.Token()
	end := int(r.decoder.InputOffset())
	r.line += bytes.Count(r.text[r.offset:end], []byte("\n"))
	r.offset = end
	if errors.Is(err, io.EOF) {
		return nil, errors.New("the text ends too early; close the bracket")
	}
	return token, err
}

func (r *jsonReader) value(depth int) (*yaml.Node, error) {
	token, err := r.token()
	if err != nil {
		return nil, err
	}
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line}
	switch token := token.(type) {
	case json.Delim:
		node.Kind = yaml.SequenceNode
		if token == '{' {
			node.Kind = yaml.MappingNode
		}
		node.Content, err = r.members(depth)
	case string:
		node.Style = yaml.DoubleQuotedStyle
		node.Value = token
	case nil:
		node.Tag = "!!null"
	default:
		node.Value = fmt.Sprint(token)
	}
	return node, err
}

// members reads up to the closing bracket. In an object, keys and values take turns.
func (r *jsonReader) members(depth int) ([]*yaml.Node, error) {
	if depth > MaxDepth {
		return nil, fmt.Errorf("maps and lists nest more than %d deep; flatten them", MaxDepth)
	}
	var members []*yaml.Node
	for r.decoder.More() {
		member, err := r.value(depth + 1)
		if err != nil {
			return nil, err
		}
		members = append(members, member)
	}
	_, err := r.token()
	return members, err
}
