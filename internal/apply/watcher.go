package apply

import (
	"context"
	"slices"
	"sync"

	"github.com/fsnotify/fsnotify"
	"github.com/sirupsen/logrus"

	"github.com/corral-nri/corral/internal/kfile"
)

// A watcher hears of writes to the managed files. Without inotify, or past its
// limits, it says so and the writer polls instead.
type watcher struct {
	notify *fsnotify.Watcher
	// These two are guarded by the writer's lock.
	files   map[*entry][]string
	entries map[string]*entry

	// The events have a lock of their own, so that they are read while a hook runs.
	mu         sync.Mutex
	written    map[string]struct{}
	overflowed bool
	wake       chan<- struct{}
}

func newWatcher(wake chan<- struct{}) *watcher {
	notify, err := fsnotify.NewWatcher()
	if err != nil {
		logrus.WithError(err).Warn("no inotify, so cgroups are polled; raise fs.inotify.max_user_instances")
	}
	return &watcher{notify: notify, files: map[*entry][]string{}, entries: map[string]*entry{}, wake: wake}
}

// watch makes files the ones watched for an entry.
func (w *watcher) watch(e *entry, files []string) (ok bool) {
	if w.notify == nil || slices.Equal(w.files[e], files) {
		return w.notify != nil
	}
	w.forget(e)
	ok = true
	for _, file := range files {
		if err := w.notify.Add(file); err == nil {
			w.files[e], w.entries[file] = append(w.files[e], file), e
		} else if !kfile.Gone(err) {
			ok = false
		}
	}
	return ok
}

func (w *watcher) forget(e *entry) {
	for _, file := range w.files[e] {
		_ = w.notify.Remove(file) // fails if the kernel dropped the watch with the file
		delete(w.entries, file)
	}
	delete(w.files, e)
}

func (w *watcher) run(ctx context.Context) {
	if w.notify == nil {
		return
	}
	defer w.notify.Close() //nolint:errcheck // nothing is left to do about it
	for {
		var event fsnotify.Event
		var lost error
		select {
		case <-ctx.Done():
			return
		case event = <-w.notify.Events:
		case lost = <-w.notify.Errors:
		}
		w.mu.Lock()
		if w.written == nil {
			w.written = map[string]struct{}{}
		}
		w.written[event.Name], w.overflowed = struct{}{}, w.overflowed || lost != nil
		w.mu.Unlock()
		signal(w.wake)
	}
}

// take returns the entries that were written since the last call, or all if events were lost.
func (w *watcher) take() (written []*entry, all bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for file := range w.written {
		if e := w.entries[file]; e != nil {
			written = append(written, e)
		}
	}
	all, w.written, w.overflowed = w.overflowed, nil, false
	return written, all
}
