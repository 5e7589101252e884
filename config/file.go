package config

import (
	"fmt"
	"io"
	"os"
	"path"
	"slices"

	"github.com/corral-nri/corral/internal/yamldoc"
)

// The limits on input. Anything past one is refused.
const (
	MaxFileBytes      = 128 << 10
	MaxPlacementBytes = 1 << 10 // an annotation's value
	MaxNameLength     = 63      // of a pool, namespace, container, governor or class
	MaxPools          = 256
	MaxDepth          = yamldoc.MaxDepth
	MaxAliasBytes     = yamldoc.MaxAliasBytes
)

// configMapKey picks the pool file from a ConfigMap of several YAML files.
const configMapKey = "pools.yaml"

// Load reads and parses a pool file.
func Load(path string) (*Config, Problems) {
	file, err := os.Open(path)
	if err != nil {
		return nil, Problems{{Message: err.Error()}}
	}
	defer file.Close() //nolint:errcheck // only read
	data, err := io.ReadAll(io.LimitReader(file, MaxFileBytes+1))
	if err != nil {
		return nil, Problems{{Message: err.Error()}}
	}
	return Parse(data)
}

// Parse reads a pool file, bare or in a ConfigMap, and reports all of its
// problems in the order of their lines. The Config is nil if any is an error.
func Parse(data []byte) (*Config, Problems) {
	if len(data) > MaxFileBytes {
		return nil, Problems{{Message: fmt.Sprintf("the file is larger than %d KiB; is it a pool file?", MaxFileBytes>>10)}}
	}
	var report yamldoc.Report
	root := onlyDocument(report.Parse(data))
	if root.Has("apiVersion") || root.Has("kind") {
		root = unwrapConfigMap(root)
	}
	fields := root.Fields("reserved", "pools", "rules")
	config := &Config{Empty: !root.Present()}
	config.readPools(fields["reserved"], fields["pools"])
	config.readRules(fields["rules"])

	problems := config.unreachableRules()
	if len(report.Problems) > 0 {
		config, problems = nil, nil // a rule that was misread proves nothing
	}
	for _, p := range report.Problems {
		problems = append(problems, Problem{Line: p.Line, Message: p.Message})
	}
	slices.SortStableFunc(problems[:min(len(problems), yamldoc.MaxProblems)], func(a, b Problem) int { return a.Line - b.Line })
	return config, slices.Compact(problems)
}

func onlyDocument(documents []yamldoc.Value) yamldoc.Value {
	if len(documents) == 0 {
		return yamldoc.Value{}
	}
	if len(documents) > 1 {
		documents[1].Failf(`a second YAML document starts here; keep one, without "---" inside it`)
	}
	return documents[0]
}

func unwrapConfigMap(object yamldoc.Value) yamldoc.Value {
	fields := object.Pick("kind", "data")
	if !fields["kind"].Present() {
		object.Failf("apiVersion without a kind; add kind: ConfigMap, or remove it from a bare pool file")
	}
	if fields["kind"].Choice("ConfigMap") < 0 {
		return yamldoc.Value{}
	}
	files := fields["data"].Entries()
	if len(files) > 1 {
		files = slices.DeleteFunc(files, func(file yamldoc.Value) bool {
			return !slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(file.Key))
		})
	}
	if len(files) > 1 {
		files = slices.DeleteFunc(files, func(file yamldoc.Value) bool { return file.Key != configMapKey })
	}
	if len(files) != 1 {
		object.Failf("found no one pool file in the ConfigMap; put it in data, under the key %s", configMapKey)
		return yamldoc.Value{}
	}
	return onlyDocument(files[0].Embedded())
}
