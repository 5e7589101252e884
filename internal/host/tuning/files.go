package tuning

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/corral-nri/corral/internal/host/journal"
	"github.com/corral-nri/corral/internal/host/kfile"
)

// tunable matches all that this package writes, so that a damaged store cannot make it write elsewhere.
var tunable = regexp.MustCompile(`^(` + strings.Join([]string{
	cpuDir + `/cpu\d+/(` + governorFile + `|` + latencyFile + `)`,
	cpuDir + `/cpufreq/policy\d+/scaling_governor`,
	`proc/irq/\d+/smp_affinity_list`,
	defaultAffinity,
	workqueueMask,
	watchdogMask,
	defaultSteering,
	deviceDir + `/[^/]+/queues/rx-\d+/rps_cpus`,
}, "|") + `)$`)

// A setting is what one file has, and what it should have.
type setting struct {
	journal.File
	purpose
	current string
}

// entry returns what to store of a setting, given what was stored before.
func (s *setting) entry(before journal.File) journal.File {
	entry := s.File
	if s.current != s.Written && s.current != s.Original && before.Explains(s.current) {
		entry.Replaces = s.current
	}
	return entry
}

// original returns what a file would have without corral. That is its current text if someone has set it since.
func (t *Tuner) original(file, current string) string {
	if stored, known := t.store.Files[file]; known && stored.Explains(current) {
		return stored.Original
	}
	return current
}

// writeFiles makes the settings that are in the store, and undoes its other files.
func (t *Tuner) writeFiles(p *plan) {
	for _, file := range slices.Sorted(maps.Keys(t.store.Files)) {
		if _, wanted := p.files[file]; !wanted {
			p.fail(t.undo(file))
		}
	}
	for _, file := range slices.Sorted(maps.Keys(p.files)) {
		s := p.files[file]
		if s.current == s.Written {
			continue
		}
		err := p.unsaved
		if stored := t.store.Files[file]; stored.Original == s.Original && stored.Written == s.Written {
			err = t.write(file, s.Written)
		}
		if err != nil {
			p.fail(s.lack(err))
		}
	}
}

func (t *Tuner) read(file string) (string, error) {
	if file == workqueueMask && exists(t.root, workqueueRequest) {
		file = workqueueRequest
	}
	return kfile.Read(filepath.Join(t.root, file))
}

func (t *Tuner) write(file, text string) error {
	err := kfile.Write(filepath.Join(t.root, file), text)
	switch {
	case t.isUnmovable(file, err):
		t.unmovable[file] = text
		delete(t.store.Files, file)
		return nil
	case kfile.Gone(err) && isTransient(file):
		return nil
	case errors.Is(err, unix.EROFS):
		mount, _, _ := strings.Cut(file, "/")
		return fmt.Errorf("/%s is mounted read-only; %s", mount, remedy)
	case errors.Is(err, unix.EPERM):
		return fmt.Errorf("%w; %s", err, remedy)
	}
	return err
}

// isTransient reports whether a file ends for good with its interrupt or its device.
func isTransient(file string) bool { return isIRQ(file) || strings.HasPrefix(file, deviceDir) }

// undo puts a value back, unless someone has set another since.
func (t *Tuner) undo(file string) error {
	stored := t.store.Files[file]
	current, err := t.read(file)
	switch {
	case !tunable.MatchString(file):
	case kfile.Gone(err) && isTransient(file):
	case err != nil:
		return nil // its CPU is offline; it is put back when that returns
	case stored.Explains(current) && current != stored.Original:
		if err := t.write(file, stored.Original); err != nil {
			return fmt.Errorf("cannot undo: %w", err)
		}
	}
	delete(t.store.Files, file)
	return nil
}
