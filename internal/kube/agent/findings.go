package agent

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/corral-nri/corral/internal/kube/agent/publish"
	"github.com/corral-nri/corral/internal/kube/summary"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/status/socket"
)

const (
	// examineEvery is long, since an examination reads all of the host's processes.
	examineEvery = 5 * time.Minute
	// examineWithin bounds how long one delays what schedulers wait for.
	examineWithin = 5 * time.Second
)

// An examiner keeps the findings of the daemon's doctor.
type examiner struct {
	findings []summary.Finding
	signs    signs
	due      time.Time
}

// signs are the parts of a report whose change outdates the findings.
type signs struct {
	started             int64
	mode                status.Mode
	connected           bool
	reloads, rejections uint64
	contested, failing  int
}

func signsOf(report *status.Report) signs {
	return signs{
		started:    report.Started.UnixNano(),
		mode:       report.Mode,
		connected:  report.Connected,
		reloads:    report.Config.Reloads,
		rejections: report.Config.Rejections,
		contested:  report.Repairs.Contested,
		failing:    report.Repairs.Failing,
	}
}

// refresh leaves no findings if the daemon gives none, which `kubectl corral doctor` then reports.
func (e *examiner) refresh(ctx context.Context, daemon socket.Client, report *status.Report) {
	current := signsOf(report)
	if current == e.signs && time.Now().Before(e.due) {
		return
	}
	wait := examineEvery
	findings, err := fetchFindings(ctx, daemon)
	if err != nil {
		wait = publish.Recheck
		logrus.WithError(err).Warn("cannot have the daemon examine the node")
	}
	*e = examiner{findings: findings, signs: current, due: time.Now().Add(wait)}
}

func fetchFindings(ctx context.Context, daemon socket.Client) ([]summary.Finding, error) {
	ctx, cancel := context.WithTimeout(ctx, examineWithin)
	defer cancel()
	body, err := daemon.Do(ctx, http.MethodGet, "/doctor", nil)
	if err != nil {
		return nil, err
	}
	var findings []summary.Finding
	err = json.Unmarshal(body, &findings)
	return findings, err
}
