// Package manifest reads Kubernetes manifests into the pods that they would
// run, with just the fields that placement needs.
package manifest

import (
	"bytes"
	_ "embed" // for the example
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/corral-nri/corral/internal/workload"
)

// The limits on input, beside those of package yamldoc.
const (
	MaxFileBytes = 8 << 20
	// These include replicas.
	MaxPods       = 10_000
	MaxContainers = 100_000
	// MaxEntries is on the pods' labels, annotations, variables and the values that they select nodes by.
	MaxEntries = 2_000_000
)

//go:embed example.yaml
var example []byte

// Example returns pods that fit a two-socket machine of 32 CPUs with no pool file.
func Example(options Options) []workload.Pod {
	pods, _, _ := Load([]string{"-"}, bytes.NewReader(example), options) // a test keeps it valid
	return pods
}

// Options say how manifests become pods.
type Options struct {
	// Namespace is that of the objects that name none. Empty means "default".
	Namespace string
	// OneOfEach makes one pod of each template, however many replicas it has.
	OneOfEach bool
}

// Parse reads the YAML or JSON documents of one file, which messages call name. The warnings tell of containers
// that it left out, and of likely mistakes. The pods have no UID, and replicas share their maps and slices.
func Parse(name string, data []byte) (pods []workload.Pod, warnings []string, err error) {
	var found objects
	if err := found.read(source{name: name}, data); err != nil {
		return nil, nil, err
	}
	return found.expand()
}

// Load is Parse for files, for the YAML and JSON files anywhere in folders, and for stdin where a path is "-".
func Load(paths []string, stdin io.Reader, options Options) (pods []workload.Pod, warnings []string, err error) {
	found := objects{options: options}
	for _, path := range paths {
		if err := found.load(path, stdin); err != nil {
			return nil, nil, err
		}
	}
	return found.expand()
}

func (o *objects) load(path string, stdin io.Reader) error {
	if path == "-" {
		data, err := readLimited(stdin)
		if err != nil {
			return fmt.Errorf("standard input: %w", err)
		}
		return o.read(source{name: "standard input"}, data)
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return o.loadFile(source{name: path})
	}
	files, err := o.listFiles(path)
	if err == nil && files == nil {
		return fmt.Errorf("%s: the folder has no .yaml, .yml or .json file", path)
	}
	for _, file := range files {
		err = errors.Join(err, o.loadFile(source{name: file, inFolder: true}))
	}
	return err
}

func (o *objects) loadFile(from source) error {
	data, err := readFile(from.name)
	if err != nil {
		return err
	}
	return o.read(from, data)
}

// listFiles passes over hidden names, and warns of links to folders, which could lead in a circle.
func (o *objects) listFiles(folder string) (files []string, err error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		switch {
		case strings.HasPrefix(entry.Name(), "."):
		case entry.IsDir():
			more, err := o.listFiles(path)
			if err != nil {
				return nil, err
			}
			files = append(files, more...)
		case isFolder(path):
			o.warnings = append(o.warnings, path+": skipped a link to a folder; name the folder that it leads to")
		case slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))):
			files = append(files, path)
		}
	}
	return files, nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // only read
	return readLimited(file)
}

func readLimited(r io.Reader) ([]byte, error) { return io.ReadAll(io.LimitReader(r, MaxFileBytes+1)) }
