package lab_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/corral-nri/corral/test/lab"
	"github.com/corral-nri/corral/test/lab/cgroup"
	"github.com/corral-nri/corral/test/lab/labtest"
)

// With this variable set, the test binary is the owner of a lab, for a test to end.
const ownerVariable = "LAB_TEST_OWNER"

// traces are what a lab has put on the host.
type traces struct {
	Dir    string
	Cgroup cgroup.Group
	// Namespace is the network namespace of the lab's container.
	Namespace string
}

func TestMain(m *testing.M) {
	if os.Getenv(ownerVariable) == "" {
		os.Exit(m.Run())
	}
	if err := ownLab(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// ownLab runs a container, prints the traces, and closes the lab when stdin closes.
func ownLab(ctx context.Context) error {
	opts, err := lab.OptionsFromEnv()
	if err != nil {
		return err
	}
	l, err := lab.New(opts)
	if err != nil {
		return err
	}
	if _, err := l.StartRuntime(ctx); err != nil {
		return fmt.Errorf("%w\n%s", err, l.Logs())
	}
	pod, err := l.RunPod(ctx, lab.PodSpec{Name: "pod"})
	if err != nil {
		return err
	}
	container, err := pod.Run(ctx, lab.ContainerSpec{Name: "app"})
	if err != nil {
		return err
	}
	pid, err := container.Pid(ctx)
	if err != nil {
		return err
	}
	namespace, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/net", pid))
	if err != nil {
		return err
	}
	if err := json.NewEncoder(os.Stdout).Encode(traces{l.Dir, l.Cgroup, namespace}); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, os.Stdin)
	return errors.Join(err, l.Close())
}

func TestLabLeavesNothingBehind(t *testing.T) {
	labtest.Options(t)
	for name, signal := range map[string]syscall.Signal{"Close": 0, "Ctrl-C": syscall.SIGINT, "kill -9": syscall.SIGKILL} {
		t.Run(name, func(t *testing.T) {
			owner := exec.CommandContext(t.Context(), os.Args[0])
			owner.Env = append(os.Environ(), ownerVariable+"=1")
			owner.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			// The keeper inherits this pipe, so Wait also waits for the keeper.
			var stderr strings.Builder
			owner.Stderr = &stderr
			stdin, err := owner.StdinPipe()
			require.NoError(t, err)
			stdout, err := owner.StdoutPipe()
			require.NoError(t, err)
			require.NoError(t, owner.Start())

			var made traces
			if err := json.NewDecoder(stdout).Decode(&made); err != nil {
				t.Fatal(errors.Join(err, owner.Wait()), stderr.String())
			}
			before := made.find(t)
			require.NotEmpty(t, before.processes)
			require.NotEmpty(t, before.cgroups)
			require.DirExists(t, made.Dir)

			if signal == 0 {
				require.NoError(t, stdin.Close())
				require.NoError(t, owner.Wait())
			} else {
				// To the owner's whole process group, as a terminal sends it.
				require.NoError(t, syscall.Kill(-owner.Process.Pid, signal))
				require.ErrorContains(t, owner.Wait(), signal.String())
			}

			require.Empty(t, stderr.String())
			require.NoDirExists(t, made.Dir)
			require.Empty(t, made.find(t).cgroups)
			for _, process := range before.processes {
				// A zombie has no namespace, and neither has a process that is gone.
				namespace, _ := os.Readlink(process + "/ns/net")
				require.NotEqual(t, made.Namespace, namespace, "%s is still running", process)
			}
			mounts, err := os.ReadFile("/proc/self/mountinfo")
			require.NoError(t, err)
			require.NotContains(t, string(mounts), made.Dir)
		})
	}
}

type found struct{ processes, cgroups []string }

func (tr traces) find(t *testing.T) found {
	t.Helper()
	cgroups, err := tr.Cgroup.Folders()
	require.NoError(t, err)
	entries, err := os.ReadDir("/proc")
	require.NoError(t, err)
	result := found{cgroups: cgroups}
	for _, entry := range entries {
		process := "/proc/" + entry.Name()
		if namespace, _ := os.Readlink(process + "/ns/net"); namespace == tr.Namespace {
			result.processes = append(result.processes, process)
		}
	}
	return result
}
