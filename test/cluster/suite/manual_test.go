//go:build cluster

package suite

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/utils/cpuset"

	"github.com/corral-nri/corral/test/cluster"
	"github.com/corral-nri/corral/test/lab"
)

func TestGuide(t *testing.T) {
	r := newReader(newEnv(t))
	r.loadBusybox()
	r.restoreInstall()
	r.afterwards(func() { r.mustRun("kubectl delete pod db web big --now --ignore-not-found") })
	r.ok(r.Uninstall(r.ctx))
	text, err := os.ReadFile(filepath.Join(r.Repo, "docs", "guide.md"))
	r.ok(err)
	unread := strings.Split(string(text), "\n## ")[1:]
	read := func(title string) {
		t.Helper()
		require.True(t, strings.HasPrefix(unread[0], title+"\n"), "the next section is not %q", title)
		for _, b := range blocksOf(unread[0]) {
			r.follow(b)
		}
		unread = unread[1:]
	}

	read("Install")
	read("Pin a first pod")
	read("Prove it")
	grant := r.cpusOf("db")
	require.Equal(t, 1, grant.Size())
	require.Equal(t, r.host.Without(grant), r.cpusOf("web"))

	read("Share a cluster")
	read("Find out why a pod waits")

	old := r.containerID(cluster.Namespace, "corral", "")
	r.tagImage("next")
	read("Upgrade")
	r.containerID(cluster.Namespace, "corral", old)
	require.Equal(t, grant, r.cpusOf("db"))

	read("Leave")
	require.Equal(t, r.host.CPUs, r.cpusOf("db"))
	read("Clear up")
	require.Empty(t, unread)
}

// A page's blocks run in one shell, since the later ones use the variables of the first.
func TestCommandsOfTheManual(t *testing.T) {
	r := newReader(newEnv(t))
	r.afterwards(func() { r.mustRun("kubectl delete pod db --now --ignore-not-found") })
	r.ok(r.Apply(r.ctx, "default", exclusivePod("db").String()))
	r.mustRun("kubectl wait pod/db --for=condition=corral.nri.io/Placed --timeout=1m")
	pages, err := filepath.Glob(filepath.Join(r.Repo, "docs", "*.md"))
	r.ok(err)

	scripts := 0
	for _, page := range pages {
		text, err := os.ReadFile(page)
		r.ok(err)
		var script strings.Builder
		for _, b := range blocksOf(string(text)) {
			if b.mark == "run by "+t.Name() {
				script.WriteString(b.body)
			}
		}
		if script.Len() > 0 {
			r.mustRun(script.String())
			r.waitHealthy()
			scripts++
		}
	}
	require.NotZero(t, scripts)
}

// waitHealthy outlasts a restart of the daemon, with which a page may end.
func (r *reader) waitHealthy() {
	r.t.Helper()
	r.ok(r.WaitCorral(r.ctx))
	r.eventually(func() error {
		_, err := r.shell("kubectl corral doctor >&2")
		return err
	})
}

func (r *reader) cpusOf(pod string) cpuset.CPUSet {
	r.t.Helper()
	line, err := r.shell("kubectl exec " + pod + " -- grep Cpus_allowed_list /proc/1/status")
	r.ok(err)
	cpus, err := cpuset.Parse(strings.Fields(line)[1])
	r.ok(err)
	return cpus
}

// tagImage makes a new release of corral's image, to upgrade to.
func (r *reader) tagImage(tag string) {
	r.t.Helper()
	_, err := r.Run(r.ctx, "ctr", "--address", r.RuntimeSocket(), "--namespace", "k8s.io",
		"images", "tag", "--force", "docker.io/library/corral:"+r.tag, "docker.io/library/corral:"+tag)
	r.ok(err)
	r.tag = tag
}

// loadBusybox makes the guide's image from the host's sleep and grep, since the cluster can pull none.
func (r *reader) loadBusybox() {
	r.t.Helper()
	const sleep, grep = "/usr/bin/sleep", "/usr/bin/grep"
	linked, err := exec.Command("ldd", sleep, grep).Output()
	r.ok(err)
	files := []string{sleep, grep}
	for _, library := range regexp.MustCompile(`(/\S+) \(0x`).FindAllStringSubmatch(string(linked), -1) {
		files = append(files, library[1])
	}
	// env as the entrypoint runs a container's arguments, as an image without one does.
	archive, err := lab.ImageArchive("busybox:1.37", "/usr/bin/env", "/usr/bin/env", files...)
	r.ok(err)
	r.ok(r.WriteFile("busybox.tar", archive))
	r.ok(r.LoadIntoContainerd(r.ctx, r.Path("busybox.tar")))
}
