package cgroup

import (
	"fmt"
	"testing"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/host/kfile"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
)

func lists(t *testing.T, f FS, dirs ...string) (texts []string) {
	t.Helper()
	for _, dir := range dirs {
		list, err := f.List(dir, CPUs)
		assert.OK(t, err)
		texts = append(texts, list.String())
	}
	return texts
}

// move gives the container /c a new cpuset.
func move(t *testing.T, f FS, to string) {
	t.Helper()
	list, err := bitset.Parse(to)
	assert.OK(t, err, f.SetListAboveChildren("/c", CPUs, list))
}

func TestChildrenOnV1GetWhatV2WouldMakeOfThem(t *testing.T) {
	f := tree(t, map[string]string{
		"cpuset/c/cpuset.cpus":          "0-7",
		"cpuset/c/all/cpuset.cpus":      "0-7",
		"cpuset/c/all/last/cpuset.cpus": "7",
		"cpuset/c/fits/cpuset.cpus":     "2",
		"cpuset/c/unused/cpuset.cpus":   "",
	})
	dirs := []string{"/c", "/c/all", "/c/all/last", "/c/fits", "/c/unused"}
	for _, want := range [][]string{
		{"0-3", "0-3", "0-3", "2", ""},
		{"2,6-7", "2,6-7", "7", "2", ""},
		{"4-5", "4-5", "4-5", "4-5", ""},
		{"0-9", "0-7", "7", "2", ""},
	} {
		move(t, f, want[0])
		assert.Equal(t, fmt.Sprint(dirs), lists(t, f, dirs...), want)
	}
	for _, dir := range dirs {
		_, recorded := f.listAttribute(dir, "user.corral."+CPUs)
		assert.Equal(t, dir+" still has a record", recorded, false)
	}
}

func TestAChildOnV1KeepsAListThatItsContainerHasWrittenSince(t *testing.T) {
	f := tree(t, map[string]string{"cpuset/c/cpuset.cpus": "0-7", "cpuset/c/own/cpuset.cpus": "7"})
	move(t, f, "0-3")
	assert.OK(t, kfile.Write(f.CpusetDir("/c/own/"+CPUs), "3"))
	move(t, f, "0-7")
	assert.Equal(t, "the child", lists(t, f, "/c/own"), []string{"3"})
}

func TestChildrenOnV2AreNeverWritten(t *testing.T) {
	f := tree(t, map[string]string{"c/cpuset.cpus": "0-7", "c/own/cpuset.cpus": "7"})
	move(t, f, "0-3")
	assert.Equal(t, "the lists", lists(t, f, "/c", "/c/own"), []string{"0-3", "7"})
}

func TestAContainersOwnChildIsNotTakenForCruns(t *testing.T) {
	for version, files := range map[string]map[string]string{
		"v2": {"x.scope/cgroup.threads": "0", "x.scope/container/cpuset.cpus": ""},
		"v1": {"cpu/x.scope/tasks": "12", "cpuset/x.scope/container/cpuset.cpus": "0"},
	} {
		levels := tree(t, files).Levels(workload.Cgroup{Dir: "/x.scope", Unit: "x.scope"}, "")
		assert.Equal(t, version, levels, []string{"/x.scope"})
	}
}
