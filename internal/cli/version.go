package cli

import (
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/corral-nri/corral/internal/render"
)

// version is set by the linker.
var version string

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); version == "" && ok {
		return info.Main.Version
	}
	return version
}

type build struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the version", Args: noArguments}
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		b := build{buildVersion(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
		return show(cmd, output, b, func(w io.Writer, b build, _ render.Style) error {
			_, err := fmt.Fprintf(w, "corral %s (%s, %s)\n", b.Version, b.Go, b.Platform)
			return err
		})
	}
	return cmd
}
