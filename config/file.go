package config

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/corral-nri/corral/internal/base/yamldoc"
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

// File is a pool file's text, and its name in a folder or a ConfigMap.
type File struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// Load reads a pool file. Of several, it returns that of a node without labels.
func Load(path string) (*Config, Problems) { return LoadFor(path, nil) }

// LoadFor is Load for a node with these labels.
func LoadFor(path string, labels map[string]string) (*Config, Problems) {
	return load(path).forNode(labels)
}

// LoadAll reads a pool file, a ConfigMap or a folder of CPU-Pooler's, in the
// order of their names. It returns none if any has an error.
func LoadAll(path string) (files []*Config, problems Problems) {
	loaded := load(path)
	return loaded.files, loaded.problems
}

// A fileSet is the pool files in one place, or none if any has an error.
type fileSet struct {
	files    []*Config
	problems Problems
	bare     bool // it is one file, in no ConfigMap or folder
}

func failed(message string) fileSet { return fileSet{problems: Problems{{Message: message}}} }

// forNode returns a node's file with its own warnings, or the problems that left no file.
func (s fileSet) forNode(labels map[string]string) (*Config, Problems) {
	if s.files == nil {
		return nil, s.problems
	}
	if s.bare && len(labels) == 0 { // whoever names the file has chosen it
		return s.files[0], s.files[0].notes
	}
	config, err := Select(s.files, labels)
	if err != nil {
		return nil, Problems{{Message: err.Error()}}
	}
	return config, config.notes
}

func load(path string) fileSet {
	entries, err := os.ReadDir(path)
	if err != nil {
		return loadFile(path)
	}
	var folder fileSet
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), poolerFilePrefix) {
			continue
		}
		loaded := loadFile(filepath.Join(path, entry.Name()))
		for _, problem := range loaded.problems {
			problem.Message = entry.Name() + ": " + problem.Message
			folder.problems = append(folder.problems, problem)
		}
		folder.files = append(folder.files, loaded.files...)
	}
	if folder.files == nil && folder.problems == nil {
		return failed(fmt.Sprintf("%s is a folder without %s* files; name the pool file itself", path, poolerFilePrefix))
	}
	folder.files, folder.problems = asOneSet(folder.files, folder.problems)
	return folder
}

func loadFile(path string) fileSet {
	file, err := os.Open(path)
	if err != nil {
		return failed(err.Error())
	}
	defer file.Close() //nolint:errcheck // only read
	data, err := io.ReadAll(io.LimitReader(file, MaxFileBytes+1))
	if err != nil {
		return failed(err.Error())
	}
	return parseAll(filepath.Base(path), data)
}

// Parse reads a pool file, bare or in a ConfigMap, and reports all of its problems in the order of their lines.
// The Config is nil if any is an error. Of several files, it returns that of a node without labels.
func Parse(data []byte) (*Config, Problems) { return ParseFor(data, nil) }

// ParseFor is Parse for a node with these labels.
func ParseFor(data []byte, labels map[string]string) (*Config, Problems) {
	return parseAll("", data).forNode(labels)
}

// Parse reads a file that a daemon has put in force. That may have been an earlier release, which took a
// mixture of the two formats for CPU-Pooler's, so here a mixture is only a warning.
func (f File) Parse() (*Config, Problems) {
	return parse(parsedFile{File: f, inForce: true}).forNode(nil)
}

type parsedFile struct {
	File
	root     yamldoc.Value
	inForce  bool
	embedded bool // as text in another document, so that its keys do not tell its name
}

// read returns a file's settings with its warnings, and reports errors through root.
func (f parsedFile) read() *Config {
	var config *Config
	var notes Problems
	switch {
	case len(f.Text) > MaxFileBytes && f.root.Present():
		f.root.Failf("%s", tooLarge)
		return Default()
	case isPoolerFile(f.Name, f.root):
		config, notes = readPooler(f)
	default:
		config, notes = readNative(f.root)
	}
	config.File = f.File
	config.notes = inOrderOfLine(notes)
	return config
}

var tooLarge = fmt.Sprintf("the file is larger than %d KiB; is it a pool file?", MaxFileBytes>>10)

func parseAll(name string, data []byte) fileSet {
	return parse(parsedFile{File: File{Name: name, Text: string(data)}})
}

func parse(file parsedFile) fileSet {
	if len(file.Text) > MaxFileBytes {
		return failed(tooLarge)
	}
	var report yamldoc.Report
	file.root = onlyDocument(report.Parse([]byte(file.Text)))
	if isObject(file.root) {
		return readFiles(&report, unwrapConfigMap(file.root))
	}
	set := readFiles(&report, []parsedFile{file})
	set.bare = true
	return set
}

// isObject reports whether a document is a Kubernetes object.
func isObject(document yamldoc.Value) bool { return document.Has("apiVersion") || document.Has("kind") }

// readFiles reads files whose errors go to one report.
func readFiles(report *yamldoc.Report, files []parsedFile) (set fileSet) {
	for _, file := range files {
		earlier := len(report.Problems)
		config := file.read()
		if file.embedded {
			for i := earlier; i < len(report.Problems); i++ {
				report.Problems[i].Message = file.Name + ": " + report.Problems[i].Message
			}
		}
		set.files = append(set.files, config)
		set.problems = append(set.problems, config.notes...)
	}
	if len(report.Problems) == 0 {
		set.files, set.problems = asOneSet(set.files, inOrderOfLine(set.problems))
		return set
	}
	var mistakes Problems // without the warnings: what was misread proves nothing
	for _, p := range report.Problems {
		mistakes = append(mistakes, Problem{Line: p.Line, Message: p.Message})
	}
	return fileSet{problems: inOrderOfLine(mistakes)}
}

// inOrderOfLine also drops repeats. The note that there are too many problems stays last.
func inOrderOfLine(problems Problems) Problems {
	listed := problems[:min(len(problems), yamldoc.MaxProblems)]
	slices.SortStableFunc(listed, func(a, b Problem) int { return a.Line - b.Line })
	return slices.Compact(problems)
}

var fileKeys = []string{"nodeSelector", "dialects", "reserved", "pools", "rules", "colocation", "katalyst"}

func readNative(root yamldoc.Value) (*Config, Problems) {
	fields := root.Fields(fileKeys...)
	config := &Config{Empty: !root.Present(), NodeSelector: readLabels(fields["nodeSelector"])}
	config.Dialects = readDialects(fields["dialects"])
	config.readPools(fields["reserved"], fields["pools"])
	config.readRules(fields["rules"])
	config.Colocation = readColocation(fields["colocation"])
	config.Katalyst = readKatalyst(fields["katalyst"])
	return config, slices.Concat(config.unofferedPools(), config.unreachableRules(), config.unusedCeilings())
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
