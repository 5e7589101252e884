package cli

import (
	"fmt"
	"io"
	"slices"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
)

// poolFiles are those of a plan's --config. Without any, each machine has the defaults.
type poolFiles struct {
	name     string
	files    []*config.Config
	bare     bool // one file, in no ConfigMap, values or folder
	warnings []string
}

func loadPoolFiles(path string, stdin io.Reader) (poolFiles, error) {
	pools := poolFiles{name: inputName(path)}
	if path == "" {
		return pools, nil
	}
	bundle, problems := loadBundle(path, stdin)
	if err := problems.Err(); err != nil {
		return pools, fmt.Errorf("%s: %w", pools.name, err)
	}
	if bundle.Files == nil && bundle.Foreign != nil {
		return pools, fmt.Errorf("%s: this is another project's ConfigMap; give --config a pool file", pools.name)
	}
	pools.files = bundle.Files
	pools.bare = bundle.Bare
	for _, p := range slices.Concat(problems, checkKatalystDefaults(bundle.Files)) {
		pools.warnings = append(pools.warnings, p.String())
	}
	return pools, nil
}

// layOut lays on a machine the file that its labels choose.
func (p poolFiles) layOut(m machine, labels map[string]string) (*allocator.Layout, config.Problems) {
	file, problems := p.choose(labels)
	if file == nil {
		return nil, problems
	}
	layout, misfits := fit(m, file)
	return layout, inLineOrder(append(problems, misfits...))
}

func (p poolFiles) choose(labels map[string]string) (*config.Config, config.Problems) {
	switch {
	case p.files == nil:
		return config.Default(), nil
	case p.bare && len(labels) == 0: // whoever names the file has chosen it
		return p.files[0], nil
	}
	file, err := config.Select(p.files, labels)
	switch {
	case err != nil:
		return nil, config.Problems{{Message: err.Error()}}
	case !slices.Contains(p.files, file):
		const message = "no nodeSelector matches the labels, so the machine has the default pools; check --node-label"
		return file, config.Problems{{Message: message, Warning: true}}
	}
	return file, nil
}
