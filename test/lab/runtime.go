package lab

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

const (
	runtimeLog = "runtime.log"
	// NRISocket is NRI's default, which is the lab's own because /run is.
	NRISocket       = "/run/nri/nri.sock"
	pluginDir       = "nri/plugins"
	pluginConfigDir = "nri/conf.d"
)

// RuntimeSocket is the CRI endpoint's path.
func (l *Lab) RuntimeSocket() string { return l.Path("cri.sock") }

// StartRuntime starts containerd or CRI-O, and returns once it can run the probe's image.
// After a Kill or Stop, calling it again is a restart: the containers are still there.
func (l *Lab) StartRuntime(ctx context.Context) (*Daemon, error) {
	if err := l.showOnlyCgroupV1ToCrun(ctx); err != nil {
		return nil, err
	}
	launch := l.launchContainerd
	load := l.LoadIntoContainerd
	if l.CRIO != "" {
		launch = l.launchCRIO
		load = l.loadIntoCRIO
	}
	daemon, err := launch()
	if err != nil {
		return nil, err
	}
	ctx, cancel := daemon.whileAlive(ctx)
	defer cancel()
	if err := l.WaitRuntime(ctx); err != nil {
		return nil, fmt.Errorf("wait for the runtime: %w", err)
	}
	if err := l.importImage(ctx, load); err != nil {
		return nil, fmt.Errorf("import the probe's image: %w", err)
	}
	return daemon, nil
}

// WaitRuntime waits until the runtime answers.
func (l *Lab) WaitRuntime(ctx context.Context) error {
	return l.Eventually(ctx, func(ctx context.Context) error {
		_, err := l.CRI.Status(ctx, &cri.StatusRequest{})
		return err
	})
}

// RunOCI runs runc or crun on the runtime's containers, behind the runtime's back.
func (l *Lab) RunOCI(ctx context.Context, args ...string) (string, error) {
	root := containerdOCIRoot
	if l.CRIO != "" {
		root = crioOCIRoot
	}
	flags := []string{"--root", root}
	if l.CgroupDriver == "systemd" {
		flags = append(flags, "--systemd-cgroup")
	}
	return l.Run(ctx, l.OCIRuntime, append(flags, args...)...)
}

// RuntimeLog returns what the runtime has logged so far.
func (l *Lab) RuntimeLog() (string, error) {
	log, err := os.ReadFile(l.Path(runtimeLog))
	return string(log), err
}

// Snippets lists the config files that the runtime reads after the lab's own.
func (o Options) Snippets() []string {
	return slices.DeleteFunc([]string{o.NRISnippet, o.ExtraSnippet}, func(path string) bool { return path == "" })
}

func (l *Lab) writeConfig(name, text string) error {
	parsed, err := template.New(name).Parse(text)
	if err != nil {
		return err
	}
	var config bytes.Buffer
	if err := parsed.Execute(&config, struct {
		*Lab
		Image, Probe, NRISocket, PluginDir, PluginConfigDir, CRIOOCIRoot, CRIOStorage string
	}{l, Image, probePath, NRISocket, pluginDir, pluginConfigDir, crioOCIRoot, crioStorage}); err != nil {
		return err
	}
	return l.WriteFile(name, config.Bytes())
}

// showOnlyCgroupV1ToCrun gives the lab a plain v1 layout on a hybrid host, which crun does not
// support. The v2 mount moves, in the lab alone, to where the keeper still finds and clears it.
func (l *Lab) showOnlyCgroupV1ToCrun(ctx context.Context) error {
	const unified, moved = "/sys/fs/cgroup/unified", "/run/cgroup-unified"
	controllers, _ := os.ReadFile(unified + "/cgroup.controllers") // Only a hybrid host has it.
	if filepath.Base(l.OCIRuntime) != "crun" || strings.TrimSpace(string(controllers)) == "" {
		return nil
	}
	_, err := l.Run(ctx, "sh", "-ec", `[ -d "$2" ] || { mkdir "$2"; mount --move "$1" "$2"; mount -t tmpfs tmpfs "$1"; }`,
		"sh", unified, moved)
	return err
}
