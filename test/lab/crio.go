package lab

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
)

const (
	crioOCIRoot = "/run/crio-oci"
	crioStorage = "/run/crio-storage"
	// crioPolicy allows the probe's image, which is unsigned, and no other.
	crioPolicy = `{"default": [{"type": "reject"}],
		"transports": {"docker": {"` + Image + `": [{"type": "insecureAcceptAnything"}]}}}`
)

//go:embed crio.conf.tmpl
var crioTemplate string

func (l *Lab) launchCRIO() (*Daemon, error) {
	const configFile, dropIns = "crio.conf", "crio.conf.d"
	err := errors.Join(
		l.writeConfig(configFile, crioTemplate),
		l.WriteFile("policy.json", []byte(crioPolicy)),
		os.MkdirAll(l.Path(dropIns), 0o755),
	)
	for i, snippet := range l.Snippets() {
		content, readErr := os.ReadFile(snippet)
		err = errors.Join(err, readErr, l.WriteFile(fmt.Sprintf("%s/%d.conf", dropIns, i), content))
	}
	if err != nil {
		return nil, err
	}
	return l.startDaemon(runtimeLog, l.CRIO, "--config", l.Path(configFile), "--config-dir", l.Path(dropIns))
}

// loadIntoCRIO writes to CRI-O's store, since CRI-O itself takes images only from a registry.
func (l *Lab) loadIntoCRIO(ctx context.Context, archive string) error {
	_, err := l.Run(ctx, "skopeo", "--insecure-policy", "--tmpdir", l.Dir, "copy", "docker-archive:"+archive,
		fmt.Sprintf("containers-storage:[vfs@%s+%s]%s", l.Path("crio"), crioStorage, Image))
	return err
}
