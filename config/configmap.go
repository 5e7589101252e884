package config

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/corral-nri/corral/internal/base/yamldoc"
)

const noPoolFile = "found no pool file in the ConfigMap; put it in data, under the key pools.yaml"

// ParseData reads the pool files in a ConfigMap's data, in the order of their
// names. It returns none if any has an error.
func ParseData(data map[string]string) (configs []*Config, problems Problems) {
	for _, name := range slices.Sorted(maps.Keys(data)) {
		if isProse(name) {
			continue
		}
		entry := parseAll(name, []byte(data[name]))
		for _, p := range entry.problems {
			problems = append(problems, Problem{Message: name + ": " + p.String(), Warning: p.Warning})
		}
		configs = append(configs, entry.files...)
	}
	if configs == nil && problems == nil {
		return nil, Problems{{Message: noPoolFile}}
	}
	return asOneSet(configs, problems)
}

// isProse knows the only keys that are passed over. Any other is a pool file, so that a slip in a name drops none.
func isProse(key string) bool {
	key = strings.ToLower(key)
	return key == "readme" || key == "readme.txt" || path.Ext(key) == ".md"
}

func unwrapConfigMap(object yamldoc.Value) (files []parsedFile) {
	fields := object.Pick("kind", "data")
	if !fields["kind"].Present() {
		object.Failf("apiVersion without a kind; add kind: ConfigMap, or remove it from a bare pool file")
	}
	if fields["kind"].Choice("ConfigMap") < 0 {
		return nil
	}
	for _, entry := range byKey(fields["data"].Entries()) {
		if !isProse(entry.Key) {
			files = append(files, embeddedFile(entry))
		}
	}
	if files == nil {
		object.Failf(noPoolFile)
	}
	return files
}

func byKey(entries []yamldoc.Value) []yamldoc.Value {
	slices.SortFunc(entries, func(a, b yamldoc.Value) int { return strings.Compare(a.Key, b.Key) })
	return entries
}

func embeddedFile(entry yamldoc.Value) parsedFile {
	file := File{Name: entry.Key, Text: entry.Text()}
	return parsedFile{File: file, root: onlyDocument(entry.Embedded()), embedded: true}
}

// asOneSet adds the problems that files have as choices for a node. It returns no file if there is any error.
func asOneSet(files []*Config, problems Problems) ([]*Config, Problems) {
	if problems.Err() == nil && len(files) > 1 {
		problems = append(problems, doubtSelectors(files)...)
	}
	if problems.Err() != nil {
		return nil, problems
	}
	return files, problems
}

// doubtSelectors finds, among several files, those that no node would get or that a node could get by mistake.
func doubtSelectors(files []*Config) (problems Problems) {
	var fallback *Config
	for i, file := range files {
		var p Problem
		hiding := slices.IndexFunc(files[:i], func(earlier *Config) bool { return earlier.hides(file) })
		switch {
		case file.Empty:
			p.Message = "the file is empty; remove it, or write `pools: {}` for the defaults"
		case file.isFallback() && fallback == nil:
			fallback = file
			continue
		case file.isFallback():
			p.Message = fmt.Sprintf("has no nodeSelector, and neither has %s; give one of the two a nodeSelector, "+
				"or remove it", fallback.File.Name)
		case file.NodeSelector == nil:
			p.Message = "no node gets this file; give it a nodeSelector, as each of CPU-Pooler's needs"
			p.Warning = true
		case hiding >= 0:
			p.Message = fmt.Sprintf("no node gets this file, since %s comes first by name and matches them all; "+
				"rename one of the two, or change a nodeSelector", files[hiding].File.Name)
			p.Warning = true
		default:
			continue
		}
		p.Message = file.File.Name + ": " + p.Message
		problems = append(problems, p)
	}
	return problems
}

// isFallback reports whether a file is for the nodes that no other selects.
func (c *Config) isFallback() bool { return !c.MatchAnyLabel && c.NodeSelector == nil }

// hides reports whether a file selects every node that another does.
func (c *Config) hides(other *Config) bool {
	if !other.MatchAnyLabel {
		return c.selects(other.NodeSelector)
	}
	for key, value := range other.NodeSelector {
		if !c.selects(map[string]string{key: value}) {
			return false
		}
	}
	return true
}

// Select picks a node's file: the first whose nodeSelector matches, or else the one of corral's own
// that has none, or else the defaults. Without labels, it takes the defaults for a mistake.
func Select(files []*Config, labels map[string]string) (*Config, error) {
	for _, file := range files {
		if file.selects(labels) {
			return file, nil
		}
	}
	if at := slices.IndexFunc(files, (*Config).isFallback); at >= 0 {
		return files[at], nil
	}
	if len(labels) == 0 {
		return nil, errors.New("each pool file is only for the nodes that its nodeSelector matches, " +
			"and no label is given; give the node's labels with --node-label KEY=VALUE")
	}
	if slices.ContainsFunc(files, func(c *Config) bool { return !c.MatchAnyLabel }) {
		return Default(), nil
	}
	keys := strings.Join(slices.Sorted(maps.Keys(labels)), ", ")
	return nil, fmt.Errorf("no nodeSelector matches the node's labels (%s); add one that does", keys)
}

// selects needs every label to match, but for CPU-Pooler's files, where any one will do.
func (c *Config) selects(labels map[string]string) bool {
	matches := 0
	for key, value := range c.NodeSelector {
		if label, ok := labels[key]; ok && label == value {
			matches++
		}
	}
	if c.MatchAnyLabel {
		return matches > 0
	}
	return c.NodeSelector != nil && matches == len(c.NodeSelector)
}
