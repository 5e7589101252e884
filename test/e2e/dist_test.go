package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestArchiveIsReproducibleAndPinsAContainer(t *testing.T) {
	n := emptyNode(t)
	run := func(dir string, command ...string) string {
		cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
		cmd.Dir = dir
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
		return string(output)
	}
	dist := func(umask string) (dir, sums string) {
		dir = t.TempDir()
		const script = `umask $0 && make dist VERSION=v0.0.1 SOURCE_DATE_EPOCH=1 "$@"`
		run(n.Repo, "sh", "-c", script, umask, "DIST_ARCHS="+runtime.GOARCH, "DIST_DIR="+dir)
		text, err := os.ReadFile(dir + "/SHA256SUMS")
		n.ok(err)
		return dir, string(text)
	}
	_, first := dist("022")
	dir, second := dist("077")
	require.Equal(t, first, second)

	name := "corral-v0.0.1-linux-" + runtime.GOARCH
	run(dir, "sha256sum", "-c", "SHA256SUMS")
	run(dir, "tar", "-xf", name+".tar.gz")
	for _, file := range []string{
		"bin/corral-start", "bin/corral-kube", "bin/kubectl-corral",
		"LICENSE", "README.md", "docs/cli.md", "contrib/helm/corral/Chart.yaml",
	} {
		require.FileExists(t, filepath.Join(dir, name, file))
	}
	n.Corral = filepath.Join(dir, name, "bin/corral")
	require.Contains(t, run("/", n.Corral, "version"), "v0.0.1")
	require.Contains(t, run("/", n.Corral, "plan", "--example"), "none refused")

	n.startRuntime()
	n.startCorral()
	db, grant := n.exclusive("db")
	require.Equal(t, grant.String(), n.firstCPUs(db).String())
}
