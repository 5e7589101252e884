package config

import (
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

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

// Load reads a pool file. Of several of CPU-Pooler's, it returns the first.
func Load(path string) (*Config, Problems) { return LoadFor(path, nil) }

// LoadFor is Load for a node with these labels.
func LoadFor(path string, labels map[string]string) (*Config, Problems) {
	files, problems := LoadAll(path)
	if files == nil {
		return nil, problems
	}
	config, err := Select(files, labels)
	if err != nil {
		return nil, Problems{{Message: err.Error()}}
	}
	return config, config.notes
}

// LoadAll reads a pool file, or a folder or ConfigMap of CPU-Pooler's, in the
// order of their names. It returns none if any has an error.
func LoadAll(path string) (files []*Config, problems Problems) {
	entries, err := os.ReadDir(path)
	if err != nil {
		return loadFile(path)
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), poolerFilePrefix) {
			more, found := loadFile(filepath.Join(path, entry.Name()))
			for i := range found {
				found[i].Message = entry.Name() + ": " + found[i].Message
			}
			files, problems = append(files, more...), append(problems, found...)
		}
	}
	if len(files)+len(problems) == 0 {
		problems = Problems{{Message: fmt.Sprintf("%s is a folder without %s* files; name the pool file itself", path, poolerFilePrefix)}}
	}
	if problems.Err() != nil {
		return nil, problems
	}
	return files, problems
}

func loadFile(path string) ([]*Config, Problems) {
	file, err := os.Open(path)
	if err != nil {
		return nil, Problems{{Message: err.Error()}}
	}
	defer file.Close() //nolint:errcheck // only read
	data, err := io.ReadAll(io.LimitReader(file, MaxFileBytes+1))
	if err != nil {
		return nil, Problems{{Message: err.Error()}}
	}
	return parseAll(filepath.Base(path), data)
}

// Parse reads a pool file, bare or in a ConfigMap, and reports all of its
// problems in the order of their lines. The Config is nil if any is an error.
func Parse(data []byte) (*Config, Problems) {
	files, problems := parseAll("", data)
	if files == nil {
		return nil, problems
	}
	return files[0], problems
}

type namedFile struct {
	name string
	root yamldoc.Value
}

func parseAll(name string, data []byte) (configs []*Config, problems Problems) {
	if len(data) > MaxFileBytes {
		return nil, Problems{{Message: fmt.Sprintf("the file is larger than %d KiB; is it a pool file?", MaxFileBytes>>10)}}
	}
	var report yamldoc.Report
	files := []namedFile{{name, onlyDocument(report.Parse(data))}}
	if root := files[0].root; root.Has("apiVersion") || root.Has("kind") {
		files = unwrapConfigMap(root)
	}
	for _, file := range files {
		read := readNative
		if isPoolerFile(file.name, file.root) {
			read = readPooler
		}
		config, notes := read(file.name, file.root)
		config.notes = notes
		configs, problems = append(configs, config), append(problems, notes...)
	}
	if len(report.Problems) > 0 {
		configs, problems = nil, nil // what was misread proves nothing
	}
	for _, p := range report.Problems {
		problems = append(problems, Problem{Line: p.Line, Message: p.Message})
	}
	slices.SortStableFunc(problems[:min(len(problems), yamldoc.MaxProblems)], func(a, b Problem) int { return a.Line - b.Line })
	return configs, slices.Compact(problems)
}

func readNative(_ string, root yamldoc.Value) (*Config, Problems) {
	fields := root.Fields("reserved", "pools", "rules")
	config := &Config{Empty: !root.Present()}
	config.readPools(fields["reserved"], fields["pools"])
	config.readRules(fields["rules"])
	return config, config.unreachableRules()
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

func unwrapConfigMap(object yamldoc.Value) (pooler []namedFile) {
	fields := object.Pick("kind", "data")
	if !fields["kind"].Present() {
		object.Failf("apiVersion without a kind; add kind: ConfigMap, or remove it from a bare pool file")
	}
	if fields["kind"].Choice("ConfigMap") < 0 {
		return nil
	}
	files := fields["data"].Entries()
	for _, file := range files {
		if strings.HasPrefix(file.Key, poolerFilePrefix) {
			pooler = append(pooler, namedFile{file.Key, onlyDocument(file.Embedded())})
		}
	}
	if pooler != nil {
		slices.SortFunc(pooler, func(a, b namedFile) int { return strings.Compare(a.name, b.name) })
		return pooler
	}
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
		return nil
	}
	return []namedFile{{files[0].Key, onlyDocument(files[0].Embedded())}}
}
