package lab

import (
	"context"
	_ "embed"
)

const containerdOCIRoot = "/run/containerd/runc/k8s.io"

//go:embed containerd.toml.tmpl
var containerdTemplate string

func (l *Lab) launchContainerd() (*Daemon, error) {
	const configFile = "containerd.toml"
	if err := l.writeConfig(configFile, containerdTemplate); err != nil {
		return nil, err
	}
	return l.startDaemon(runtimeLog, l.containerd("containerd"), "--config", l.Path(configFile))
}

// LoadIntoContainerd imports an archive in the format of `docker save`.
func (l *Lab) LoadIntoContainerd(ctx context.Context, archive string) error {
	_, err := l.Run(ctx, l.containerd("ctr"), "--address", l.RuntimeSocket(), "--namespace", "k8s.io",
		"images", "import", "--local", "--snapshotter", "native", archive)
	return err
}
