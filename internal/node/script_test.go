package node_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	"k8s.io/utils/cpuset"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/placed"
	"github.com/corral-nri/corral/internal/testkit/script"
)

// TestScripts runs each file of testdata. A file has pool files, of which "pools" is the first in force, and steps.
// Below each step are the targets that it has changed. The machine has the cores 0,4 to 3,7, and reserves the first,
// unless a section "machine" has the options sockets=N, cores=N and threads=N.
//
// A container is POD/NAME, with #N for a later one of that name. Its limit is its request, unless it has nolimit.
//
//	pod POD [cpus=N] [uid=UID] [ns=NAME] [allowed=LIST] [handler=NAME] [class=LABEL] [v2] | KEY=VALUE | ...
//	create CONTAINER CPUS [mem=GiB] [nolimit] [unconfirmed] [claims=UID,UID]
//	prepare UID POD,POD DEVICE=CPUS ... [ns=NAME] [short=POD] | options=OPTIONS, unprepare UID, claims
//	resize CONTAINER CPUS [mem=GiB], resize-pod POD CPUS, allow POD LIST
//	start CONTAINER, stop CONTAINER, stop-pod POD, after DURATION
//	reload SECTION, offline [LIST], narrow POOL LIST, release
//
// After "disconnect" the node hears nothing, and "move CONTAINER LIST" stands for another writer. A container that is
// created then may have at=LIST and unstarted. "reconnect" synchronizes the same node,
// and "restart [norecords]" a new one.
func TestScripts(t *testing.T) {
	script.Run(t, func(t *testing.T, archive *txtar.Archive, steps string) string {
		return newWorld(t, archive).play(steps)
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A step is one line of a script.
type step struct {
	words       []string
	annotations map[string]string
}

func parseStep(line string) step {
	parts := strings.Split(line, " | ")
	s := step{words: strings.Fields(parts[0]), annotations: map[string]string{}}
	for _, annotation := range parts[1:] {
		key, value, _ := strings.Cut(annotation, "=")
		s.annotations[key] = value
	}
	return s
}

// word returns "" past the end.
func (s step) word(i int) string {
	if i >= len(s.words) {
		return ""
	}
	return s.words[i]
}

func (s step) has(flag string) bool { return slices.Contains(s.words, flag) }

func (s step) option(key, fallback string) string {
	for _, word := range s.words {
		if value, found := strings.CutPrefix(word, key+"="); found {
			return value
		}
	}
	return fallback
}

func (s step) number(key string, fallback int) int {
	return must(strconv.Atoi(s.option(key, strconv.Itoa(fallback))))
}

func (s step) list(key string) bitset.Set { return must(bitset.Parse(s.option(key, ""))) }

// play returns the steps with their results.
func (w *world) play(steps string) string {
	var played strings.Builder
	for line := range strings.Lines(steps) {
		if strings.HasPrefix(line, " ") {
			continue
		}
		played.WriteString(line)
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		w.line = line
		w.said = nil
		if err := w.run(parseStep(line)); err != nil {
			w.say("%v", err)
		}
		if w.connected {
			w.apply()
		}
		for _, text := range w.said {
			fmt.Fprintf(&played, "  %s\n", text)
		}
	}
	return played.String()
}

func (w *world) run(s step) error {
	subject := s.word(1)
	switch s.word(0) {
	case "pod":
		w.runPod(s)
	case "create":
		return w.create(s)
	case "start":
		return w.start(subject)
	case "resize":
		return w.resize(s)
	case "resize-pod":
		w.resizePod(s)
	case "allow":
		w.pod(subject).Allowed = must(bitset.Parse(s.word(2)))
		w.node.Allow(subject, w.pod(subject).Allowed)
	case "stop":
		w.stop(subject)
	case "stop-pod":
		w.stopPod(subject)
	case "after":
		w.now = w.now.Add(must(time.ParseDuration(subject)))
		w.node.Expire(w.now)
	case "prepare":
		return w.prepare(s)
	case "unprepare":
		w.unprepare(subject)
	case "claims":
		w.listClaims()
	case "reload":
		w.poolFile = subject
		w.setLayout()
	case "offline":
		w.offline = must(cpuset.Parse(subject))
		w.setLayout()
	case "narrow":
		w.overlay.Pools = map[string]bitset.Set{subject: must(bitset.Parse(s.word(2)))}
		w.node.Invalidate(func(*placed.Pod) bool { return true })
	case "release":
		w.overlay.Released = true
		w.node.Invalidate(func(*placed.Pod) bool { return true })
	case "disconnect":
		w.connected = false
	case "move":
		w.move(subject, must(bitset.Parse(s.word(2))))
	case "reconnect":
		w.synchronize()
	case "restart":
		w.restart(s)
	default:
		w.t.Fatalf("unknown step %q", w.line)
	}
	return nil
}
