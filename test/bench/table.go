package main

import (
	"fmt"
	"os"
	"slices"
	"text/tabwriter"
	"time"
)

// row is one figure against its baseline from the same run.
type row struct {
	measure      string
	figure       time.Duration
	baseline     time.Duration
	baselineName string
	// maxRatio is the target for figure/baseline. Zero means that there is none.
	maxRatio float64
}

func printRows(rows []row) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "MEASURE\tFIGURE\tBASELINE\tRATIO\tTARGET")
	for _, r := range rows {
		ratio := float64(r.figure) / float64(r.baseline)
		target := "none"
		if r.maxRatio > 0 {
			target = "at most " + formatRatio(r.maxRatio) + ": met"
			if ratio > r.maxRatio {
				target = "at most " + formatRatio(r.maxRatio) + ": MISSED"
			}
		}
		fmt.Fprintf(table, "%s\t%.3f ms\t%.3f ms, %s\t%s\t%s\n", r.measure,
			r.figure.Seconds()*1e3, r.baseline.Seconds()*1e3, r.baselineName, formatRatio(ratio), target)
	}
	return table.Flush()
}

// formatRatio writes a large gain as 1/N, which reads better than 0.0N.
func formatRatio(ratio float64) string {
	if ratio < 0.5 {
		return fmt.Sprintf("1/%.1f", 1/ratio)
	}
	return fmt.Sprintf("%.2f", ratio)
}

func median(samples []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}
