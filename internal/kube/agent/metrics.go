package agent

import (
	"net/http"

	"github.com/corral-nri/corral/internal/base/scrape"
)

func (a *agent) metrics() http.Handler {
	for _, r := range reasons {
		a.events.Add(0, "reason", string(r))
	}
	return scrape.Handler(func(p scrape.Page) {
		const writesName = "corral_agent_api_writes_total"
		const writesHelp = "Requests of the agent to change an object, by whether the API server took them."
		writes := a.api.Writes()
		p.Counter(writesName, writesHelp, float64(writes.OK), "result", "ok")
		p.Counter(writesName, writesHelp, float64(writes.Failed), "result", "error")
		p.Flag("corral_agent_daemon_reachable", "Whether the node's daemon answers the agent.", a.heard.Load())
		p.Counters("corral_agent_events_total", "Events that the agent has recorded, by reason.", &a.events)
	})
}
