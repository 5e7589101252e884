package main

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/testkit/recorded"
	"github.com/corral-nri/corral/internal/testkit/sysfs"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"corral": main}) }

// Each script has the example machine's sysfs in the folder "host".
func TestCommands(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Values[runtimeKey{}] = &runtime{}
			m, devices := example.Server()
			return errors.Join(sysfs.Write(env.WorkDir+"/host", m), sysfs.WriteDevices(env.WorkDir+"/host", devices))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"runtime":    startRuntime,
			"create":     createContainer,
			"start":      startContainer,
			"eventually": eventually,
			"json":       checkJSON,
		},
	})
}

// checkJSON is `json PATH VALUE`: the last output is JSON, and has VALUE at a
// path such as containers.0.cpus.
func checkJSON(ts *testscript.TestScript, _ bool, args []string) {
	var got, want any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &got))
	ts.Check(json.Unmarshal([]byte(args[1]), &want))
	for step := range strings.SplitSeq(args[0], ".") {
		if list, ok := got.([]any); ok {
			got = list[atoi(ts, step)]
		} else {
			got = got.(map[string]any)[step]
		}
	}
	if !reflect.DeepEqual(got, want) {
		ts.Fatalf("%s is %#v, want %s", args[0], got, args[1])
	}
}

func TestTopologyJSONOfRecordedMachines(t *testing.T) {
	for _, name := range recorded.NamesOrSkip(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			root := t.TempDir()
			assert.OK(t, recorded.Extract(name, root))
			command := exec.Command("corral", "topology", "--host-root", root, "-o", "json")
			command.Stderr = os.Stderr
			output, err := command.Output()
			assert.OK(t, err)
			truth, err := recorded.Truth(name)
			assert.OK(t, err)
			var got, want map[string]any
			assert.OK(t, json.Unmarshal(output, &got))
			assert.OK(t, json.Unmarshal(truth, &want))
			for key := range want {
				assert.Equal(t, key, got[key], want[key])
			}
		})
	}
}

func TestLinksNoKubernetesClient(t *testing.T) {
	packages, err := exec.Command("go", "list", "-deps", ".").Output()
	assert.OK(t, err)
	// Even apimachinery's parser of quantities costs the daemon most of a megabyte.
	client := regexp.MustCompile(`(?m)^(k8s\.io/(client-go|api|apimachinery)|sigs\.k8s\.io/controller-runtime)(/.*)?$`)
	if found := client.FindAll(packages, -1); found != nil {
		t.Errorf("corral links %s", found)
	}
}
