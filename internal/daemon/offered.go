package daemon

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/sirupsen/logrus"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/topology"
)

// offer puts in force the file that suits this node, of those that the agent sent.
func (l *layouts) offer(offered *status.PoolFiles) {
	l.mu.Lock()
	defer l.mu.Unlock()
	files, problems := config.ParseData(offered.Files)
	var cfg *config.Config
	err := problems.Err()
	if err == nil {
		cfg, err = config.Select(files, offered.Labels)
	}
	if l.offered = offered; err == nil {
		source := offered.Source + ": " + cmp.Or(cfg.File.Name, "no file for this node")
		if source == l.source && cfg.File == l.current.Config().File && l.rejected == nil {
			return
		}
		_, notes := cfg.File.Parse() // its own warnings alone
		if err = l.accept(l.current.Machine(), cfg, notes); err != nil {
			err = fmt.Errorf("%s: %w", cfg.File.Name, err)
		} else {
			l.source = source
			l.remember(cfg.File)
		}
	}
	if err != nil && l.rejected != nil && err.Error() == l.rejected.Error() {
		return
	}
	l.rejected = err
	l.countReload(offered.Source)
}

func (l *layouts) remember(file config.File) {
	if err := l.store.save(storedPools{storeVersion, l.source, file}); err != nil {
		l.warnings = append(l.warnings, "this file will not outlast a restart: "+err.Error())
		logrus.WithError(err).Warn("cannot store the pool file")
	}
}

// recall starts from the agent's last good file, if there was one. Where the
// machine has changed meanwhile, it makes do, as a running daemon would.
func (l *layouts) recall(machine *topology.Machine) {
	stored, err := l.store.load()
	cfg, notes := stored.File.Parse()
	if err = errors.Join(err, notes.Err()); err != nil {
		l.rejected = fmt.Errorf("the stored pool file %s: %w", l.store.path(), err)
		logrus.Error(l.rejected)
	}
	if err != nil || stored.File.Text == "" {
		cfg, notes = config.Default(), nil
	}
	if l.loadNotes = notes; err == nil {
		l.source = stored.Source
	}
	l.use(allocator.NewLayout(machine, cfg))
}

const storeVersion = 1

type storedPools struct {
	Version int         `json:"version"`
	Source  string      `json:"source"`
	File    config.File `json:"file"`
}

// A poolStore is the state folder, as the keeper of the agent's last good file.
type poolStore string

func (s poolStore) path() string { return filepath.Join(string(s), "pools.json") }

func (s poolStore) load() (stored storedPools, err error) {
	data, err := os.ReadFile(s.path())
	if errors.Is(err, fs.ErrNotExist) {
		return stored, nil
	} else if err == nil {
		err = json.Unmarshal(data, &stored)
	}
	if err == nil && stored.Version != storeVersion {
		err = fmt.Errorf("its version is %d, and this corral reads %d", stored.Version, storeVersion)
	}
	return stored, err
}

func (s poolStore) save(stored storedPools) error {
	data, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	return renameio.WriteFile(s.path(), data, 0o600)
}

func (s poolStore) remove() error { return os.RemoveAll(s.path()) }
