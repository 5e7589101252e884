package daemon

import (
	"errors"
	"fmt"

	"github.com/sirupsen/logrus"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/status"
)

// setFromAgent puts in force the file that suits this node, of those that the agent sent.
func (l *layouts) setFromAgent(sent *status.PoolFiles) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fromAgent = sent
	inForce := l.current.Config()
	cfg, err := choose(sent, inForce)
	if err == nil {
		source := sourceOf(sent, cfg.File)
		if source == l.source && cfg.File == inForce.File && l.rejected == nil {
			return
		}
		err = l.acceptFromAgent(cfg, source)
	}
	if sameMessage(err, l.rejected) {
		return
	}
	l.rejected = err
	l.countReload(sent.Source)
}

func sourceOf(sent *status.PoolFiles, chosen config.File) string {
	if chosen.Name == "" {
		return sent.Source + ": no file for this node"
	}
	return sent.Source + ": " + chosen.Name
}

func sameMessage(a, b error) bool { return a != nil && b != nil && a.Error() == b.Error() }

// choose picks this node's file. An empty entry, as from a template that failed, never replaces real pools.
func choose(sent *status.PoolFiles, inForce *config.Config) (*config.Config, error) {
	files, problems := config.ParseData(sent.Files)
	if err := problems.Err(); err != nil {
		return nil, err
	}
	cfg, err := config.Select(files, sent.Labels)
	hasPools := inForce.File.Text != "" && !inForce.Empty
	if err == nil && cfg.Empty && hasPools {
		return nil, fmt.Errorf("%s: %w", cfg.File.Name, errEmptied)
	}
	return cfg, err
}

func (l *layouts) acceptFromAgent(cfg *config.Config, source string) error {
	_, notes := cfg.File.Parse() // its own warnings alone
	if err := l.accept(l.current.Machine(), cfg, notes); err != nil {
		return fmt.Errorf("%s: %w", cfg.File.Name, err)
	}
	l.source = source
	l.save()
	return nil
}

// save stores the file in force. It logs only the first of several failures.
func (l *layouts) save() {
	pools := storedPools{Version: storeVersion, Source: l.source, File: l.current.Config().File}
	err := l.store.save(pools)
	if err == nil {
		l.stored = pools
	} else if l.unsaved == nil {
		logrus.WithError(err).Warn("cannot store the pool file; it is in force, and corral keeps trying")
	}
	l.unsaved = err
}

// retrySaving stores the file in force and its deal, if the state folder did not take them before.
func (l *layouts) retrySaving() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.deals.unsaved != nil {
		l.deals.save(l.current.Machine().Pools)
	}
	if l.unsaved == nil {
		return
	}
	l.save()
	if l.unsaved == nil {
		logrus.Info("stored the pool file")
		l.changed()
	}
}

// recallAgain puts in force the agent's last good file, if there was one. A daemon that has waited for another
// calls it as it takes over, since that one may have stored a newer file. Where the machine has changed
// meanwhile, it makes do, as a running daemon would.
func (l *layouts) recallAgain() {
	if !l.recalls {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	stored, err := l.store.load()
	cfg, notes := stored.File.Parse()
	if err := errors.Join(err, notes.Err()); err != nil {
		l.rejectStored(fmt.Errorf("the stored pool file %s: %w", l.store.path(), err))
		return
	}
	nothingStored := stored.Source == ""
	inForce := stored.Source == l.source && stored.File == l.current.Config().File
	outdated := l.unsaved != nil && stored == l.stored
	l.stored = stored
	if nothingStored || inForce || outdated {
		return
	}
	if stored.File == (config.File{}) { // no file was for this node
		cfg = config.Default()
	}
	l.source = stored.Source
	l.unsaved = nil
	l.loadNotes = notes
	l.rejected = nil
	l.use(l.layOut(l.current.Machine(), cfg, l.held()))
}

// rejectStored announces each error once: an announcement wakes a waiting daemon, which then recalls again.
func (l *layouts) rejectStored(err error) {
	if sameMessage(err, l.rejected) {
		return
	}
	l.rejected = err
	logrus.Error(err)
	l.changed()
}
