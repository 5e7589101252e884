package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/corral-nri/corral/internal/host/selinux"
)

// copyStarterCommand stands in for cp, which the image lacks.
func copyStarterCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "copy-starter FILE",
		Short: "Copy corral-start to the host, for the runtime to mount",
		Args:  cobra.ExactArgs(1),
	}
	fileType := cmd.Flags().String("selinux-type", "container_file_t",
		"the file's type on an SELinux host, which containers must be allowed to run; Bottlerocket needs data_t")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return copyStarter(args[0], *fileType, cmd.ErrOrStderr())
	}
	return cmd
}

// copyStarter copies the corral-start that lies beside this program to a file, with an SELinux type if it can.
func copyStarter(file, fileType string, warnings io.Writer) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	program, err := os.ReadFile(filepath.Join(filepath.Dir(self), "corral-start"))
	if err != nil {
		return err
	}
	install := func() error { return installProgram(file, program) }
	unlabelled := selinux.CreateAs(fileType, install)
	if unlabelled == nil {
		return nil
	}
	// Only per-process pinning needs the label, so the daemon is not kept from starting.
	if err := install(); err != nil {
		return err
	}
	_, err = fmt.Fprintf(warnings, "corral-kube: warning: confined containers may not be able to run %s: %v; "+
		"give --selinux-type a type of this host's policy\n", file, unlabelled)
	return err
}

// installProgram goes by a rename, so that containers which run the old one keep it.
func installProgram(file string, program []byte) error {
	return renameio.WriteFile(file, program, 0o755, renameio.WithTempDir(filepath.Dir(file)), renameio.IgnoreUmask())
}
