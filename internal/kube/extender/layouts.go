package extender

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/simulate/fit"
)

// layouts lets nodes that are alike share a layout and a pool file, so that a pod is resolved once for them all.
type layouts struct {
	files    map[config.File]*config.Config
	byDigest map[[sha256.Size]byte]*allocator.Layout // of the machine and the pool file
}

func newLayouts() layouts {
	return layouts{files: map[config.File]*config.Config{}, byDigest: map[[sha256.Size]byte]*allocator.Layout{}}
}

// of returns the layout of a state, or why the state is of no use. nodes is how many the cluster has.
func (l *layouts) of(state *fit.State, nodes int) (*allocator.Layout, error) {
	if !state.Ready {
		return nil, errNotReady
	}
	if err := state.Machine.Check(); err != nil {
		return nil, fmt.Errorf("this node's state is malformed: %w", err)
	}
	if len(l.byDigest) > 2*nodes+16 { // most are of old pool files by now
		*l = newLayouts()
	}
	text, err := json.Marshal(fit.State{Machine: state.Machine, PoolFile: state.PoolFile})
	if err != nil {
		return nil, err
	}
	digest := sha256.Sum256(text)
	if layout := l.byDigest[digest]; layout != nil {
		return layout, nil
	}
	file, err := l.parse(state.PoolFile)
	if err != nil {
		return nil, fmt.Errorf("the extender cannot read this node's pool file, and may need an upgrade: %w", err)
	}
	layout, _ := allocator.NewLayout(state.Machine, file) // the node, too, goes on without the pools that do not fit
	l.byDigest[digest] = layout
	return layout, nil
}

func (l *layouts) parse(file config.File) (*config.Config, error) {
	if parsed := l.files[file]; parsed != nil {
		return parsed, nil
	}
	parsed, problems := file.Parse()
	if parsed == nil {
		return nil, problems.Err()
	}
	l.files[file] = parsed
	return parsed, nil
}
