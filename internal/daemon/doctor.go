package daemon

import (
	"encoding/json"
	"net/http"

	"github.com/corral-nri/corral/internal/cli/doctor"
)

// handleDoctor examines the node for the agent, which cannot see the host.
func (d *daemon) handleDoctor(w http.ResponseWriter, _ *http.Request) {
	report := d.report()
	pools, _ := report.Config.File.Parse() // it is in force, so it has no error
	findings := doctor.Check(doctor.Options{Paths: report.Paths, Report: report, Config: pools})
	_ = json.NewEncoder(w).Encode(findings) // fails only if the client has gone
}
