package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/corral-nri/corral/internal/cli/render"
)

// show prints a result as JSON, or draws it.
func show[T any](cmd *cobra.Command, output *choice, result T, draw func(io.Writer, T, render.Style) error) error {
	out := cmd.OutOrStdout()
	if output.value == "text" {
		return draw(out, result, render.StyleFor(out))
	}
	return render.JSON(out, result)
}

// verdict is the error of a command that has printed a result, good or bad.
func verdict(printErr error, bad bool) error {
	if printErr != nil {
		return printErr
	}
	if bad {
		return errReported
	}
	return nil
}
