package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/corral-nri/corral/internal/cli/doctor"
	"github.com/corral-nri/corral/internal/host/capture"
)

func captureCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "capture FILE.tar.gz",
		Short: "Record this machine, for --host-root elsewhere",
		Long: "Record this machine's CPUs, memory, devices and kubelet settings, without serial numbers.\n" +
			"topology, plan, check and doctor take the file as --host-root. The name - is standard output.",
		Example: "  sudo corral capture node.tar.gz\n" +
			"  corral check --host-root node.tar.gz pools.yaml",
		Args: oneArgument("the file to write"),
	}
	flags := addHostFlags(cmd)
	oneHostRootFlag(cmd, &flags.given.HostRoot)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		path := args[0]
		if path == "-" && term.IsTerminal(int(os.Stdout.Fd())) {
			return errors.New("a terminal would garble the archive; redirect the output, and give kubectl exec no -t")
		}
		archive, err := record(flags)
		if err != nil {
			return err
		}
		if path == "-" {
			_, err := cmd.OutOrStdout().Write(archive)
			return err
		}
		return writeNewFile(path, archive)
	}
	return cmd
}

func writeNewFile(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, os.ErrExist) {
		return fmt.Errorf("%s exists already; remove it, or give another name", path)
	}
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

// record refuses a host that it sees only in part, since that capture would give wrong answers ever after.
func record(flags *hostFlags) ([]byte, error) {
	m, err := readMachine(flags, flags.given.HostRoot, false)
	if err != nil {
		return nil, err
	}
	if m.host.inPod {
		return nil, errors.New("cannot see the node's kubelet from this pod; " + doctor.ShowHost)
	}
	err = errors.Join(errors.Join(m.kubelet.Unread...), m.kubelet.CPUState.Err, m.kubelet.MemoryState.Err)
	if err != nil {
		return nil, fmt.Errorf("cannot read the kubelet's files: %w\nCorrect them, or %s", err, doctor.ShowHost)
	}
	var archive bytes.Buffer
	err = capture.Write(&archive, m.host.HostRoot, m.kubelet)
	return archive.Bytes(), err
}

// isCapture takes anything but a folder for one, so that a pipe will do.
func isCapture(root string) bool {
	info, err := os.Stat(root)
	return err == nil && !info.IsDir()
}

// unpackCapture returns a folder that lasts until the command ends.
func unpackCapture(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close() //nolint:errcheck // only read
	tree, err := capture.Read(file)
	if err != nil {
		return "", fmt.Errorf("%s: %w; --host-root takes a folder, or a file that `corral capture` wrote", path, err)
	}
	dir, err := os.MkdirTemp("", "corral-capture-")
	if err != nil {
		return "", err
	}
	// A pipe that closes early, as to head, would otherwise end the process before it has tidied up.
	signal.Ignore(syscall.SIGPIPE)
	cobra.OnFinalize(func() { _ = os.RemoveAll(dir) })
	return dir, tree.Unpack(dir)
}
