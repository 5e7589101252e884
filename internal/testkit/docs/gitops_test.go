package docs

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/testkit/sysfs"
)

// TestGitOpsGate runs the page's commands on its files, and then with a mistake in each.
func TestGitOpsGate(t *testing.T) {
	if _, err := exec.LookPath("helm"); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatal(err)
		}
		t.Skipf("the gate needs helm: %v", err)
	}
	page, err := os.ReadFile(repository + "/docs/gitops.md")
	assert.OK(t, err)
	output, err := runGate(t, string(page))
	if err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	for _, mistake := range []struct{ right, wrong, says string }{
		{right: "count: 12", wrong: "count: 120", says: `pool "fast"`},
		{right: "corral.nri.io/pod: upf", wrong: "corral.nri.io/pod: fast", says: "1 refused"},
		{right: "corral.nri.io/pod: upf", wrong: "corral.nri.io/container.ap: upf", says: "--strict does not allow"},
		{right: "replicas: 40", wrong: "replicas: 41", says: "upf-40"},
	} {
		output, err := runGate(t, strings.Replace(string(page), mistake.right, mistake.wrong, 1))
		if err == nil || !strings.Contains(output, mistake.says) {
			t.Errorf("with %s: got %v, want a failure with %q:\n%s", mistake.wrong, err, mistake.says, output)
		}
	}
}

// runGate has the example machine stand for both kinds of node.
func runGate(t *testing.T, page string) (string, error) {
	t.Helper()
	dir := t.TempDir()
	contrib, err := filepath.Abs(repository + "/contrib")
	assert.OK(t, err)
	machine, _ := example.Server()
	assert.OK(t,
		sysfs.Write(filepath.Join(dir, "host"), machine),
		os.Symlink(contrib, filepath.Join(dir, "contrib")),
		os.MkdirAll(filepath.Join(dir, "manifests/telco"), 0o755))

	script := "corral capture --host-root host trading.tar.gz\n"
	for _, block := range fence.FindAllStringSubmatch(page, -1) {
		mark := block[1]
		language := block[2]
		body := block[3]
		switch {
		case mark == "save as values.yaml":
			assert.OK(t, os.WriteFile(filepath.Join(dir, "values.yaml"), []byte(body), 0o644))
		case mark != "run by TestGitOpsGate":
		case language == "yaml":
			assert.OK(t, os.WriteFile(filepath.Join(dir, "manifests/telco/upf.yaml"), []byte(body), 0o644))
		default:
			script += strings.Replace(body, "sudo corral capture", "corral capture --host-root host", 1)
		}
	}
	command := exec.Command("sh", "-ec", script)
	command.Dir = dir
	output, err := command.CombinedOutput()
	return string(output), err
}
