// Package yamldoc reads YAML and JSON that people wrote: within limits, whatever the
// letter case of its keys, and with a line number on every complaint.
package yamldoc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"gopkg.in/yaml.v3"
)

const (
	// MaxDepth is how deep maps and lists may nest.
	MaxDepth = 64
	// MaxAliasBytes is how much text the aliases of one file may stand for.
	MaxAliasBytes = 256 << 10
	// MaxSeparators is how many line breaks, commas, opening brackets and list marks a file may have.
	MaxSeparators = 1_000_000
	// MaxProblems is how many problems a Report keeps.
	MaxProblems = 100
)

// Problem is a mistake in a file. Line is 0 if it is not known.
type Problem struct {
	Line    int
	Message string
}

// Report collects the problems of one file and of the values read from it.
type Report struct {
	Problems   []Problem
	aliasBytes int
}

// Addf records a problem.
func (r *Report) Addf(line int, format string, args ...any) {
	switch {
	case len(r.Problems) < MaxProblems:
		r.Problems = append(r.Problems, Problem{Line: line, Message: fmt.Sprintf(format, args...)})
	case len(r.Problems) == MaxProblems:
		const message = "too many problems; fix those above to see the rest"
		r.Problems = append(r.Problems, Problem{Line: line, Message: message})
	}
}

// Full reports whether further problems would be dropped, so that reading on is of no use.
func (r *Report) Full() bool { return len(r.Problems) > MaxProblems }

// Of returns a value that reports to r, which undoes Quiet.
func (r *Report) Of(v Value) Value {
	v.report = r
	return v
}

// Parse returns the documents of a file that are not empty, or none if the
// file is not YAML or is past a limit.
func (r *Report) Parse(data []byte) []Value {
	return r.parse(data, func(line int) int { return line })
}

// Embedded parses a file that is held in a string, as in a ConfigMap. Its
// lines are numbered as the outer file's.
func (v Value) Embedded() []Value {
	return v.report.parse([]byte(v.Text()), func(line int) int {
		if v.node.Style&yaml.LiteralStyle == 0 {
			return v.node.Line // no other style keeps the lines
		}
		return v.node.Line + line
	})
}

func (r *Report) parse(data []byte, outerLine func(int) int) []Value {
	if countSeparators(data) > MaxSeparators {
		r.Addf(0, "more than %d line breaks, commas, brackets and list marks; split the file", MaxSeparators)
		return nil
	}
	roots, jsonProblem := decodeJSON(data)
	if roots == nil {
		var err error
		roots, err = decodeYAML(data)
		switch {
		case err != nil && jsonProblem != nil && strings.Contains(err.Error(), badEscape):
			r.Addf(outerLine(jsonProblem.Line), "not valid JSON: %s", jsonProblem.Message)
		case err != nil:
			r.addSyntaxError(err, string(data), outerLine)
		}
	}
	var documents []Value
	for _, root := range roots {
		renumber(root, outerLine)
		problem := findFalseSpace(root)
		if problem == nil {
			problem = r.checkLimits(root, 1, nil)
		}
		if problem != nil {
			r.Addf(problem.Line, "%s", problem.Message)
			return nil
		}
		if !isNull(root) {
			documents = append(documents, Value{report: r, Line: root.Line}.at(root))
		}
	}
	return documents
}

// countSeparators bounds the number of values before the decoder has built them, which it cannot be stopped from.
func countSeparators(data []byte) int {
	count := func(mark string) int { return bytes.Count(data, []byte(mark)) }
	lines := max(count("\n"), count("\r"))
	return lines + count(",") + count("[") + count("{") + count("- ") + count("? ")
}

func decodeYAML(data []byte) (roots []*yaml.Node, err error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return roots, nil
		}
		if err != nil {
			return nil, err
		}
		roots = append(roots, document.Content[0])
	}
}

func renumber(node *yaml.Node, outerLine func(int) int) {
	node.Line = outerLine(node.Line)
	for _, child := range node.Content {
		renumber(child, outerLine)
	}
}

// checkLimits follows aliases as a reader would, so that no reader can meet a
// cycle or an explosion. via is the outermost alias that led to node.
func (r *Report) checkLimits(node *yaml.Node, depth int, via *yaml.Node) *Problem {
	if node.Kind == yaml.AliasNode {
		if via == nil {
			via = node
		}
		node = node.Alias
	}
	if via != nil {
		r.aliasBytes += len(node.Value) + len(", ")
		if r.aliasBytes > MaxAliasBytes {
			message := fmt.Sprintf("aliases stand for more than %d KiB of text; use fewer", MaxAliasBytes>>10)
			return &Problem{Line: via.Line, Message: message}
		}
	}
	if node.Kind != yaml.ScalarNode && depth > MaxDepth {
		message := fmt.Sprintf("maps and lists nest more than %d deep; flatten them", MaxDepth)
		return &Problem{Line: node.Line, Message: message}
	}
	for _, child := range node.Content {
		problem := r.checkLimits(child, depth+1, via)
		if problem != nil {
			return problem
		}
	}
	return nil
}
