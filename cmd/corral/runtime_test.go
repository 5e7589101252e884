package main

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"time"

	"github.com/containerd/nri/pkg/adaptation"
	"github.com/containerd/nri/pkg/api"
	"github.com/rogpeppe/go-internal/testscript"
	"github.com/sirupsen/logrus"
)

// A runtime is the runtime's side of NRI, with no containers behind it.
type runtime struct{ *adaptation.Adaptation }

type runtimeKey struct{}

// startRuntime is `runtime`: it listens on nri.sock until the script ends.
func startRuntime(ts *testscript.TestScript, _ bool, _ []string) {
	logrus.SetOutput(io.Discard) // NRI narrates every step
	synchronize := func(ctx context.Context, send adaptation.SyncCB) error {
		_, err := send(ctx, nil, nil)
		return err
	}
	ignore := func(context.Context, []*api.ContainerUpdate) ([]*api.ContainerUpdate, error) { return nil, nil }
	nri, err := adaptation.New("containerd", "v2.4.2", synchronize, ignore,
		adaptation.WithSocketPath(ts.MkAbs("nri.sock")),
		adaptation.WithPluginPath(ts.MkAbs("plugins")),
		adaptation.WithPluginConfigPath(ts.MkAbs("plugins")))
	ts.Check(err)
	ts.Check(nri.Start())
	ts.Defer(nri.Stop)
	ts.Value(runtimeKey{}).(*runtime).Adaptation = nri
}

// createContainer is `create POD CPUS POOL`: it creates the container "app",
// and prints a refusal.
func createContainer(ts *testscript.TestScript, wantRefusal bool, args []string) {
	nri := ts.Value(runtimeKey{}).(*runtime)
	name := args[0]
	pod := &api.PodSandbox{
		Id:          name,
		Uid:         name,
		Name:        name,
		Namespace:   "default",
		Annotations: map[string]string{"corral.nri.io/pod": args[2]},
	}
	cpu := &api.LinuxCPU{Shares: api.UInt64(uint64(1024 * atoi(ts, args[1])))}
	container := &api.Container{
		Id:           name + "-app",
		PodSandboxId: name,
		Name:         "app",
		Linux:        &api.LinuxContainer{Resources: &api.LinuxResources{Cpu: cpu}},
	}
	defer nri.BlockPluginSync().Unblock()
	_, err := nri.CreateContainer(context.Background(), &api.CreateContainerRequest{Pod: pod, Container: container})
	fmt.Fprintln(ts.Stderr(), err)
	refused := err != nil
	if refused != wantRefusal {
		ts.Fatalf("creating %s: %v", name, err)
	}
}

// startContainer is `start POD`: it starts the container that `create` made.
func startContainer(ts *testscript.TestScript, _ bool, args []string) {
	name := args[0]
	ts.Check(ts.Value(runtimeKey{}).(*runtime).StartContainer(context.Background(), &api.StartContainerRequest{
		Pod:       &api.PodSandbox{Id: name, Uid: name, Name: name, Namespace: "default"},
		Container: &api.Container{Id: name + "-app", PodSandboxId: name, Name: "app"},
	}))
}

// eventually is `eventually PATTERN COMMAND...`: it repeats a command until its output matches.
func eventually(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile(args[0])
	deadline := time.Now().Add(30 * time.Second)
	for {
		err := ts.Exec(args[1], args[2:]...)
		if err == nil && pattern.MatchString(ts.ReadFile("stdout")) {
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("the output never matched %s", pattern)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func atoi(ts *testscript.TestScript, text string) int {
	n, err := strconv.Atoi(text)
	ts.Check(err)
	return n
}
