package agent

import (
	"context"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/corral-nri/corral/internal/status"
)

const (
	reconnectAfter = 100 * time.Millisecond
	reportTimeout  = time.Minute
)

// follow keeps the daemon's latest report. While the daemon is away, the last one stands.
func (a *agent) follow(ctx context.Context) {
	firstTry := true
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		err := a.takeReports(ctx)
		wasHeard := a.heard.Swap(false)
		if (wasHeard || firstTry) && ctx.Err() == nil {
			logrus.WithError(err).Warn("waiting for the daemon")
		}
		firstTry = false
	}, reconnectAfter)
}

// takeReports returns when the daemon fails to answer.
func (a *agent) takeReports(ctx context.Context) error {
	var last *status.Report // of any pod's daemon
	for {
		report, err := a.nextReport(ctx, last)
		if err != nil {
			return err
		}
		a.take(last, report)
		a.heard.Store(true)
		a.loops.Wake()
		last = report
	}
}

func (a *agent) nextReport(ctx context.Context, last *status.Report) (*status.Report, error) {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	var revision uint64
	if last != nil {
		revision = last.Revision
	}
	return a.daemon.ReportAfter(ctx, revision)
}

// take makes a report the one that the loops go by. In an upgrade two pods share the status socket.
func (a *agent) take(last, report *status.Report) {
	if last == nil || !sameTerm(last, report) {
		a.term.Add(1)
	}
	own := report.Instance == a.Instance
	a.superseded.Store(!own)
	if own {
		a.report.Store(report)
	} else {
		a.report.Store(nil)
	}
}

// sameTerm reports whether two reports are of one process in one mode.
func sameTerm(a, b *status.Report) bool {
	return a.Instance == b.Instance && a.Mode == b.Mode && a.Started.Equal(b.Started)
}

// hasLeftNode reports whether the daemon has left the node's CPUs to others.
func hasLeftNode(report *status.Report) bool {
	return report.Mode == status.Released || report.Mode == status.StandingBack
}

// placing returns the latest report, if it is of a daemon that places containers.
func (a *agent) placing() *status.Report {
	report := a.report.Load()
	if report == nil || report.Mode != status.Active {
		return nil
	}
	return report
}
