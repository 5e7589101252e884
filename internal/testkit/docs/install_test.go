package docs

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/corral-nri/corral/internal/testkit/assert"
)

// The build is left out, as it would rewrite bin/ under the other tests.
func TestMakeInstallPutsCorralWhereTheUnitRunsIt(t *testing.T) {
	dir := t.TempDir()
	assert.OK(t, os.Mkdir(dir+"/bin", 0o755))
	for _, name := range []string{"corral", "corral-start", "corral-kube", "kubectl-corral"} {
		assert.OK(t, os.WriteFile(dir+"/bin/"+name, []byte("#!/bin/sh\n"), 0o644))
	}
	makefile, err := filepath.Abs(repository + "/Makefile")
	assert.OK(t, err)
	install := exec.Command("make", "-C", dir, "-f", makefile, "-o", "build", "install", "DESTDIR="+dir)
	output, err := install.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	unit, err := os.ReadFile(repository + "/contrib/systemd/corral.service")
	assert.OK(t, err)
	program := regexp.MustCompile(`(?m)^ExecStart=(\S+)`).FindSubmatch(unit)[1]
	assert.OK(t, exec.Command(dir+string(program)).Run())
	assert.OK(t, exec.Command(dir+string(program)+"-start").Run())
}
