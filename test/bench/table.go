package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"text/tabwriter"
	"time"
)

// row is one figure against its baseline from the same run.
type row struct{ measure, figure, baseline, ratio, target string }

const noTarget = "none"

// timeRow compares two times. A maxRatio of zero means that there is no target.
func timeRow(measure string, figure, baseline time.Duration, baselineName string, maxRatio float64) row {
	ratio, target := float64(figure)/float64(baseline), noTarget
	if maxRatio > 0 {
		target = verdict("at most "+formatRatio(maxRatio), ratio <= maxRatio)
	}
	return row{measure, formatTime(figure), formatTime(baseline) + ", " + baselineName, formatRatio(ratio), target}
}

func verdict(target string, met bool) string {
	if met {
		return target + ": met"
	}
	return target + ": MISSED"
}

func printRows(rows []row) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "MEASURE\tFIGURE\tBASELINE\tRATIO\tTARGET")
	for _, r := range rows {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", r.measure, r.figure, r.baseline, r.ratio, r.target)
	}
	return table.Flush()
}

func formatTime(d time.Duration) string { return fmt.Sprintf("%.3f ms", d.Seconds()*1e3) }

// formatRatio writes a large gain as 1/N, which reads better than 0.0N.
func formatRatio(ratio float64) string {
	if ratio < 0.5 {
		return fmt.Sprintf("1/%.1f", 1/ratio)
	}
	return fmt.Sprintf("%.2f", ratio)
}

func median[T cmp.Ordered](samples []T) T { return percentile(samples, 50) }

func percentile[T cmp.Ordered](samples []T, percent int) T {
	return slices.Sorted(slices.Values(samples))[len(samples)*percent/100]
}
