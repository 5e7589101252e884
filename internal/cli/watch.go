package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/corral-nri/corral/internal/cli/render"
	"github.com/corral-nri/corral/internal/host/measure"
	"github.com/corral-nri/corral/internal/status"
)

// shortestInterval is ten of the kernel's ticks; less would measure only rounding.
const shortestInterval = 100 * time.Millisecond

// firstFrameAfter spares the user a blank screen for a whole interval.
const firstFrameAfter = 250 * time.Millisecond

// A frame is one moment of `status --watch`. Without a daemon, it has an error in place of the report.
type frame struct {
	Time  time.Time   `json:"time"`
	Use   measure.Use `json:"use"`
	Error string      `json:"error,omitempty"`
	*status.Report
}

// watch shows a frame each interval, until it is interrupted.
func watch(cmd *cobra.Command, output *choice, hostRoot, stateDir string, interval time.Duration) error {
	write := frame.draw
	if output.value == "json" {
		write = frame.printJSON
	}
	// A signal must not cut a frame in two.
	ctx, stop := untilSignal(cmd.Context())
	defer stop()

	meter := measure.Meter{HostRoot: hostRoot}
	if _, err := meter.Read(); err != nil {
		return fmt.Errorf("cannot measure the CPUs: %w; check --host-root", err)
	}
	wait := min(interval, firstFrameAfter)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(wait):
		}
		wait = interval

		f := fetchFrame(ctx, stateDir)
		if ctx.Err() != nil {
			return nil
		}
		use, err := meter.Read()
		if err != nil {
			return err
		}
		f.Use = use
		f.Time = time.Now()
		if err := write(f, cmd.OutOrStdout()); err != nil {
			return err
		}
	}
}

func fetchFrame(ctx context.Context, stateDir string) frame {
	report, err := fetchReport(ctx, stateDir)
	if err != nil {
		return frame{Error: err.Error()}
	}
	return frame{Report: report}
}

func (f frame) printJSON(w io.Writer) error {
	text, err := json.Marshal(f)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(w, render.Printable(string(text)))
	return err
}

func (f frame) draw(w io.Writer) error {
	var text strings.Builder
	fmt.Fprintln(&text, f.Time.Format(time.TimeOnly))
	if err := f.drawBody(&text, render.StyleFor(w)); err != nil {
		return err
	}
	return render.Frame(w, text.String())
}

func (f frame) drawBody(w io.Writer, style render.Style) error {
	if f.Report == nil {
		return render.Failure(w, f.Error, style)
	}
	return render.Live(w, f.Report, f.Use, style)
}
