package lab

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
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

//go:embed containerd.toml.tmpl
var containerdTemplate string

var containerdConfig = template.Must(template.New("containerd.toml").Parse(containerdTemplate))

// RuntimeSocket is the CRI endpoint's path.
func (l *Lab) RuntimeSocket() string { return l.Path("cri.sock") }

// StartRuntime starts containerd, and returns once it can run the probe's image.
// After a Kill or Stop, calling it again is a restart: the containers are still there.
func (l *Lab) StartRuntime(ctx context.Context) (*Daemon, error) {
	const configFile = "containerd.toml"
	var config bytes.Buffer
	if err := containerdConfig.Execute(&config, struct {
		*Lab
		Image, NRISocket, PluginDir, PluginConfigDir string
	}{l, Image, NRISocket, pluginDir, pluginConfigDir}); err != nil {
		return nil, err
	}
	if err := l.WriteFile(configFile, config.Bytes()); err != nil {
		return nil, err
	}
	daemon, err := l.startDaemon(runtimeLog, l.containerd("containerd"), "--config", l.Path(configFile))
	if err != nil {
		return nil, err
	}
	ctx, cancel := daemon.whileAlive(ctx)
	defer cancel()
	if err := l.Eventually(ctx, func(ctx context.Context) error {
		_, err := l.CRI.Status(ctx, &cri.StatusRequest{})
		return err
	}); err != nil {
		return nil, fmt.Errorf("wait for containerd: %w", err)
	}
	if err := l.importImage(ctx); err != nil {
		return nil, fmt.Errorf("import the probe's image: %w", err)
	}
	return daemon, nil
}

func (l *Lab) importImage(ctx context.Context) error {
	if l.checkImage(ctx) == nil {
		return nil
	}
	const archiveFile = "probe.tar"
	archive, err := imageArchive(l.tool("probe"))
	if err != nil {
		return err
	}
	if err := l.WriteFile(archiveFile, archive); err != nil {
		return err
	}
	if _, err := l.Run(ctx, l.containerd("ctr"), "--address", l.RuntimeSocket(), "--namespace", "k8s.io",
		"images", "import", "--local", "--snapshotter", "native", l.Path(archiveFile)); err != nil {
		return err
	}
	// CRI learns of the image from an event, a moment later.
	return l.Eventually(ctx, l.checkImage)
}
