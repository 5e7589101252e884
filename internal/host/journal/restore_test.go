package journal

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/target"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

var version1 = Values{
	Files:      map[string]File{"proc/irq/24/smp_affinity_list": {Original: "0-7", Written: "0-1,4-7"}},
	IRQBalance: new(bitset.Of(7)),
	Cgroups:    Cgroups{Quotas: map[string]int64{"/kubepods/pod1": 200000}, Partitions: []string{"/kubepods"}},
}

func write(t *testing.T, file, text string) {
	t.Helper()
	assert.OK(t, os.MkdirAll(filepath.Dir(file), 0o755))
	assert.OK(t, os.WriteFile(file, []byte(text), 0o600))
}

func read(t *testing.T, file string) string {
	t.Helper()
	data, err := os.ReadFile(file)
	assert.OK(t, err)
	return string(bytes.TrimSpace(data))
}

// open uses one folder as both the state folder and the host's root.
func open(t *testing.T, bootID, stored string) (*Store, error) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "proc/sys/kernel/random/boot_id"), bootID+"\n")
	if stored != "" {
		write(t, filepath.Join(dir, fileName), stored)
	}
	return Open(dir, dir)
}

func TestVersion1IsReadAndWritten(t *testing.T) {
	stored := read(t, "testdata/v1.json")
	s, err := open(t, "boot-1", stored)
	assert.OK(t, err)
	assert.Equal(t, "values", s.Values, version1)
	assert.OK(t, os.RemoveAll(filepath.Dir(s.path)))
	assert.OK(t, s.Save())
	assert.Equal(t, "a lost file, written again", read(t, s.path), stored)
}

func TestRebootVoidsTheValues(t *testing.T) {
	s, err := open(t, "boot-2", read(t, "testdata/v1.json"))
	assert.OK(t, err)
	assert.Equal(t, "values", s.Values, Values{})
}

func TestADamagedFileIsSetAside(t *testing.T) {
	good := read(t, "testdata/v1.json")
	newer := strings.Replace(good, `"version": 1`, `"version": 2`, 1)
	for _, stored := range []string{good[:len(good)/2], "\x00\x00", "[]", newer} {
		s, err := open(t, "boot-1", stored)
		assert.Mentions(t, err, "it is kept as")
		assert.Equal(t, "values", s.Values, Values{})
		assert.Equal(t, "what is set aside", read(t, s.path+".unread"), strings.TrimSpace(stored))
	}
}

func TestNothingToUndoMakesNoFile(t *testing.T) {
	s, err := open(t, "boot-1", "")
	assert.OK(t, err)
	assert.OK(t, s.Save())
	_, err = os.Stat(s.path)
	assert.Mentions(t, err, "no such file")
}

func TestAPodsEmptyCPUSetIsKept(t *testing.T) {
	s, err := open(t, "boot-1", "")
	assert.OK(t, err)
	s.PodCPUs = map[string]bitset.Set{"/kubepods/pod1": {}, "/kubepods/pod2": bitset.Of(2, 3)}
	assert.OK(t, s.Save())
	dir := filepath.Dir(s.path)
	again, err := Open(dir, dir)
	assert.OK(t, err)
	assert.Equal(t, "the pods' CPUs", again.PodCPUs, s.PodCPUs)
}

// The release d51526d wrote this file, for a tuned grant and a batch pod.
func TestTheFileOfTheLastReleaseOpensWhole(t *testing.T) {
	stored := read(t, "testdata/d51526d.json")
	s, err := open(t, "boot-1", stored)
	assert.OK(t, err)
	assert.Equal(t, "irqbalance", s.IRQBalance, new(bitset.Of(15)))
	assert.Equal(t, "counts", []int{len(s.Files), len(s.Quotas), len(s.Knobs), len(s.Partitions)}, []int{6, 1, 1, 3})
	assert.OK(t, os.Remove(s.path))
	assert.OK(t, s.Save())
	assert.Equal(t, "the file, written again", read(t, s.path), stored)
}

// The chart's pod of that release wrote this one, under a real kubelet. irqbalance had no ban of its own.
func TestTheFileOfTheLastReleasesPodOpensWhole(t *testing.T) {
	stored := read(t, "testdata/d51526d-pod.json")
	s, err := open(t, "94eff6a5-2dc5-4425-9fd5-a32bf86bca7c", stored)
	assert.OK(t, err)
	assert.Equal(t, "the stored ban", s.IRQBalance, new(bitset.Set))
	assert.Equal(t, "counts", []int{len(s.Files), len(s.Quotas), len(s.Partitions)}, []int{17, 4, 3})
	assert.OK(t, os.Remove(s.path))
	assert.OK(t, s.Save())
	assert.Equal(t, "the file, written again", read(t, s.path), stored)
}

func TestAChangeOfAnyValueIsSaved(t *testing.T) {
	s, err := open(t, "boot-1", read(t, "testdata/d51526d.json"))
	assert.OK(t, err)
	const pod = "/kubepods.slice/kubepods-pod0000_0003.slice"
	changes := map[string]func(){
		"Files":      func() { s.Files["proc/irq/24/smp_affinity_list"] = File{Original: "1", Written: "2"} },
		"Threads":    func() { s.Threads = map[int]Thread{2: {Started: 1, Original: bitset.Of(0, 1)}} },
		"IRQBalance": func() { *s.IRQBalance = bitset.Of(1) },
		"Quotas":     func() { s.Quotas[pod] = 1000 },
		"Knobs":      func() { s.Knobs[pod][target.KnobMemoryMin] = 1 },
		"Partitions": func() { s.Partitions[0] = pod },
		"PodCPUs":    func() { s.PodCPUs = map[string]bitset.Set{pod: {}} },
	}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Values]()) {
		if field.Anonymous {
			continue
		}
		change, known := changes[field.Name]
		if !known {
			t.Fatalf("add %s to this test, and to Values.equal", field.Name)
		}
		before := read(t, s.path)
		change()
		assert.OK(t, s.Save())
		if read(t, s.path) == before {
			t.Errorf("a change of %s was not saved", field.Name)
		}
	}
}

func TestAFileThatCannotBeReadIsLeftForLater(t *testing.T) {
	for _, name := range []string{fileName, bootIDFile} {
		t.Run(filepath.Base(name), func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			write(t, filepath.Join(dir, bootIDFile), "boot-1")
			write(t, filepath.Join(dir, fileName), read(t, "testdata/v1.json"))
			// Even root cannot read a link to itself, though a rename would replace it.
			file := filepath.Join(dir, name)
			assert.OK(t, os.Rename(file, file+".away"))
			assert.OK(t, os.Symlink(file, file))

			s, err := Open(dir, dir)
			assert.Equal(t, "Open says that it is unread", errors.Is(err, ErrUnread), true)
			s.Quotas = map[string]int64{"/kubepods/pod2": 1000}
			assert.Mentions(t, s.Save(), "is not replaced")
			_, err = os.Readlink(file)
			assert.OK(t, err)

			assert.OK(t, os.Rename(file+".away", file))
			assert.OK(t, s.Load())
			assert.Equal(t, "values", s.Values, version1)
		})
	}
}
