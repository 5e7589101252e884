package cli

import (
	"cmp"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/corral-nri/corral/internal/host/hostfs"
	"github.com/corral-nri/corral/internal/host/kubelet"
	"github.com/corral-nri/corral/internal/status"
)

// hostFlags say where a command finds the node that it runs on.
type hostFlags struct {
	cmd      *cobra.Command
	given    status.Paths
	stateDir string
}

// addHostFlags leaves --host-root and --nri-socket to its caller, since commands differ in those.
func addHostFlags(cmd *cobra.Command) *hostFlags {
	f := &hostFlags{cmd: cmd, given: status.Paths{HostRoot: "/"}}
	stateDirFlag(cmd, &f.stateDir)
	kubeletDirFlag(cmd, &f.given.KubeletDir)
	return f
}

// host is the node that a command looks at.
type host struct {
	status.Paths
	report *status.Report // nil when no daemon answers, or none was asked
	// inPod means that HostRoot is a pod's own, which has the node's hardware but not its files or processes.
	inPod bool
	// capture is the file that was unpacked in HostRoot, if any.
	capture string
}

func (h host) readKubelet() kubelet.Settings {
	return kubelet.Read(kubelet.Source{HostRoot: h.HostRoot, Dir: h.KubeletDir})
}

// find takes from the daemon each path that no flag gives, so that a command in the daemon's pod needs no flags.
func (f *hostFlags) find() host {
	h := host{Paths: f.given}
	h.report, _ = fetchReport(f.cmd.Context(), f.stateDir) // without a daemon, the defaults apply
	var daemon status.Paths
	if h.report != nil {
		daemon = h.report.Paths
	}
	h.KubeletDir = cmp.Or(h.KubeletDir, daemon.KubeletDir)
	flags := f.cmd.Flags()
	h.HostRoot = f.hostRoot(daemon)
	if !flags.Changed("host-root") {
		h.inPod = h.isPodRoot()
	}
	if !flags.Changed("nri-socket") {
		h.NRISocket = h.findNRISocket(daemon)
	}
	return h
}

func (f *hostFlags) hostRoot(daemon status.Paths) string {
	if f.cmd.Flags().Changed("host-root") || daemon.HostRoot == "" {
		return f.given.HostRoot
	}
	// The node itself shares the socket of a daemon in a pod, but has no such mount.
	if !hostfs.Root(daemon.HostRoot).Exists("/sys/devices/system/cpu") {
		return f.given.HostRoot
	}
	return daemon.HostRoot
}

func (h host) isPodRoot() bool {
	if h.HostRoot != "/" || os.Getenv("KUBERNETES_SERVICE_HOST") == "" {
		return false
	}
	// A debugging pod keeps its environment after a chroot to the node, where it sees the kubelet's checkpoint.
	return h.readKubelet().CPUState.Policy == ""
}

// findNRISocket returns the daemon's socket as this command reaches it, which may be through another root.
func (h host) findNRISocket(daemon status.Paths) string {
	if h.HostRoot == daemon.HostRoot {
		return daemon.NRISocket
	}
	socket, err := hostfs.Root(h.HostRoot).Locate(cmp.Or(daemon.NRISocket, "/run/nri/nri.sock"))
	if err != nil {
		return h.NRISocket
	}
	return socket
}

// findMachine asks no daemon about a --host-root, which may be the record of another machine.
func (f *hostFlags) findMachine(root string) (host, error) {
	if !f.cmd.Flags().Changed("host-root") {
		return f.find(), nil
	}
	h := host{Paths: status.Paths{HostRoot: root, KubeletDir: f.given.KubeletDir}}
	if !isCapture(root) {
		return h, nil
	}
	dir, err := unpackCapture(root)
	h.HostRoot = dir
	h.capture = root
	return h, err
}

// findNode is find for a command that also wants the daemon's word on a --host-root, unless that is a capture.
func (f *hostFlags) findNode() (host, error) {
	if isCapture(f.given.HostRoot) {
		return f.findMachine(f.given.HostRoot)
	}
	return f.find(), nil
}

// asGiven makes an error name the capture, and not the folder that it was unpacked in.
func (h host) asGiven(err error) error {
	if h.capture == "" {
		return err
	}
	return errors.New(strings.ReplaceAll(err.Error(), h.HostRoot, h.capture+": "))
}
