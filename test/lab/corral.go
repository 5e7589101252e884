package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

const (
	corralLog = "corral.log"
	// StateDir is corral's default, which is the lab's own because /var/lib is.
	StateDir = "/var/lib/corral"
)

// Status is the part of `corral status -o json` that the lab relies on.
type Status struct {
	Mode       string            `json:"mode"`
	Warnings   []string          `json:"warnings"`
	Repairs    Repairs           `json:"repairs"`
	Connected  bool              `json:"connected"`
	Containers []ContainerStatus `json:"containers"`
	Config     struct {
		Error string `json:"error"`
	} `json:"config"`
	Colocation struct {
		Unsupported []string `json:"unsupported"`
	} `json:"colocation"`
}

// Repairs counts what corral has put back, and the cgroups where it cannot.
type Repairs struct {
	CPUs      int `json:"cpus"`
	Quota     int `json:"quota"`
	Contested int `json:"contested"`
	Failing   int `json:"failing"`
}

// ContainerStatus is one container, as corral believes it to be placed.
type ContainerStatus struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	Name      string `json:"name"`
	Pool      string `json:"pool"`
	CPUs      string `json:"cpus"`
	Current   string `json:"current"`
}

// KubeletDir is the folder that corral is given. It is no kubelet's, so corral ignores the host's, or another lab's.
func (l *Lab) KubeletDir() string { return l.Path("kubelet") }

// LaunchCorral starts `corral run` with extra arguments, and does not wait for it.
func (l *Lab) LaunchCorral(args ...string) (*Daemon, error) {
	kubeletDir := l.KubeletDir()
	if err := os.MkdirAll(kubeletDir, 0o755); err != nil {
		return nil, err
	}
	run := []string{"run", "--nri-socket", NRISocket, "--state-dir", StateDir, "--kubelet-dir", kubeletDir}
	return l.startDaemon(corralLog, l.Corral, append(run, args...)...)
}

// StartCorral is LaunchCorral, and returns once corral has synchronized with the runtime.
func (l *Lab) StartCorral(ctx context.Context, args ...string) (*Daemon, error) {
	daemon, err := l.LaunchCorral(args...)
	if err != nil {
		return nil, err
	}
	ctx, cancel := daemon.whileAlive(ctx)
	defer cancel()
	if err := l.WaitConnected(ctx, true); err != nil {
		return nil, err
	}
	return daemon, nil
}

// PreinstallCorral makes the runtime itself launch corral, from its next start on.
func (l *Lab) PreinstallCorral(poolFile string) error {
	const name = "90-corral"
	binary, err := os.ReadFile(l.Corral)
	if err != nil {
		return err
	}
	plugin := filepath.Join(pluginDir, name)
	return errors.Join(
		l.WriteFile(plugin, binary),
		os.Chmod(l.Path(plugin), 0o755),
		l.WriteFile(filepath.Join(pluginConfigDir, name+".conf"), []byte(poolFile)),
	)
}

// WaitConnected waits until corral answers, and says that it is connected or that it is not.
func (l *Lab) WaitConnected(ctx context.Context, want bool) error {
	return l.Eventually(ctx, func(ctx context.Context) error {
		status, err := l.Status(ctx)
		if err == nil && status.Connected != want {
			return fmt.Errorf("corral's status says connected: %t", status.Connected)
		}
		return err
	})
}

// AskCorral runs a command that talks to the daemon, such as status or explain.
func (l *Lab) AskCorral(ctx context.Context, args ...string) (string, error) {
	return l.Run(ctx, l.Corral, append(args, "--state-dir", StateDir)...)
}

// Status returns corral's own view of the node.
func (l *Lab) Status(ctx context.Context) (Status, error) { return l.StatusAt(ctx, StateDir) }

// StatusAt asks the corral that has that state folder.
func (l *Lab) StatusAt(ctx context.Context, stateDir string) (Status, error) {
	output, err := l.Run(ctx, l.Corral, "status", "-o", "json", "--state-dir", stateDir)
	if err != nil {
		return Status{}, err
	}
	return decode[Status](output)
}

func decode[T any](text string) (T, error) {
	var value T
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		return value, fmt.Errorf("decode %q: %w", text, err)
	}
	return value, nil
}
