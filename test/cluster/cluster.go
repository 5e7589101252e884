// Package cluster runs a private one-node Kubernetes in a lab. Inside the lab's
// namespaces every path is the standard one, so the chart installs as it is.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/corral-nri/corral/test/lab"
	"github.com/corral-nri/corral/test/lab/cgroup"
)

const (
	// Node is the name of the node that is this machine.
	Node = "node"
	// GuestNode is the name under which package guestcluster may add a second one.
	GuestNode = "guest"
	// Server is the API server, at the address of the `kubernetes` Service, as no kube-proxy runs.
	Server = "https://" + serviceIP

	// These addresses exist only in the lab's network, which has no way out.
	serviceIP    = "10.96.0.1"
	serviceRange = "10.96.0.0/16"
	nodeIP       = "10.0.0.1"
	podRange     = "10.244.0.0/24"
)

// Options says what a cluster is made of. Start from OptionsFromEnv.
type Options struct {
	lab.Options
	// KubeDir has the Kubernetes programs, etcd and helm in bin, and the CNI plugins in lib/cni.
	KubeDir string
	// ImageArchive is corral's image, named corral:dev.
	ImageArchive string
}

// OptionsFromEnv returns what `make cluster` builds, unless a LAB_* variable names something else.
func OptionsFromEnv() (Options, error) {
	base, err := lab.OptionsFromEnv()
	if err != nil {
		return Options{}, err
	}
	opts := Options{
		Options:      base,
		KubeDir:      cmp.Or(os.Getenv("LAB_KUBE_DIR"), filepath.Join(base.ToolDir, "kubernetes")),
		ImageArchive: filepath.Join(base.ToolDir, "image", "corral.tar"),
	}
	opts.OCIRuntime = cmp.Or(os.Getenv("LAB_OCI_RUNTIME"), filepath.Join(base.ToolDir, "seccomp", "runc"))
	opts.CNIDir = filepath.Join(opts.KubeDir, "lib", "cni")
	// Kubernetes retries with back-offs of up to a minute.
	opts.Timeout = max(opts.Timeout, 90*time.Second)
	return opts, nil
}

// Check returns the first prerequisite that this machine lacks.
func (o Options) Check() error {
	if err := o.Options.Check(); err != nil {
		return err
	}
	if o.CRIO != "" || o.CgroupDriver != cgroup.Cgroupfs {
		return errors.New("the cluster runs only on containerd, with the cgroupfs driver")
	}
	if _, err := exec.LookPath("ip"); err != nil {
		return fmt.Errorf("install iproute2: %w", err)
	}
	for _, file := range []string{o.Program("kubelet"), o.Program("helm"), o.CNIDir, o.ImageArchive} {
		if _, err := os.Stat(file); err != nil {
			return fmt.Errorf("run `make cluster`: %w", err)
		}
	}
	return nil
}

// Program returns the path of one of the cluster's programs, such as kube-scheduler.
func (o Options) Program(name string) string { return filepath.Join(o.KubeDir, "bin", name) }

// Cluster is a running Kubernetes. The lab's Launch and Run start more programs in its namespaces.
type Cluster struct {
	*lab.Lab
	// HTTP reaches Server from this program, as an administrator.
	HTTP *http.Client

	opts    Options
	runtime *lab.Daemon // nil in a cluster that was attached
}

// Start returns a cluster whose node is Ready and has corral's image. corral is not installed.
func Start(ctx context.Context, opts Options) (*Cluster, error) {
	if err := opts.Check(); err != nil {
		return nil, err
	}
	opts.ExtraSnippet = filepath.Join(opts.Repo, "test", "cluster", "validator.toml")
	l, err := lab.New(opts.Options)
	if err != nil {
		return nil, err
	}
	c := &Cluster{Lab: l, opts: opts}
	for _, step := range []func(context.Context) error{
		c.prepareNode, c.writeCredentials, c.writeConfigs, c.connect, c.startEtcd, c.StartAPIServer,
		c.StartScheduler, c.startControllers, c.startRuntime, c.LoadImage, c.StartKubelet, c.waitReady,
	} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(fmt.Errorf("%w\n%s", err, c.Logs()), c.Close())
		}
	}
	return c, nil
}

// Attach joins a cluster that was detached, by its folder. Close leaves it up.
func Attach(ctx context.Context, opts Options, dir string) (*Cluster, error) {
	l, err := lab.Attach(opts.Options, dir)
	if err != nil {
		return nil, err
	}
	c := &Cluster{Lab: l, opts: opts}
	return c, c.connect(ctx)
}

// Program returns the path of one of the cluster's programs, such as kube-scheduler.
func (c *Cluster) Program(name string) string { return c.opts.Program(name) }

// LoadImage imports corral's image. Pods that start from then on run it.
func (c *Cluster) LoadImage(ctx context.Context) error {
	return c.LoadIntoContainerd(ctx, c.opts.ImageArchive)
}

// Logs returns the end of every program's log, for the report of a failure.
func (c *Cluster) Logs() string {
	var logs strings.Builder
	files, _ := filepath.Glob(c.Path("*.log")) // The pattern is well formed.
	for _, file := range files {
		if content, err := os.ReadFile(file); err == nil {
			const tail = 3 << 10
			fmt.Fprintf(&logs, "--- end of %s\n%s", filepath.Base(file), content[max(0, len(content)-tail):])
		}
	}
	return logs.String()
}
