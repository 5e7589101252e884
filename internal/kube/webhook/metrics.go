package webhook

import "github.com/corral-nri/corral/internal/base/scrape"

// A result is how a review has ended.
type result string

const (
	allowed result = "allowed"
	denied  result = "denied"
	failed  result = "failed" // for a malformed request, or for want of pool files
)

// resultOf takes nil for a review without an answer.
func resultOf(r *response) result {
	switch {
	case r == nil:
		return failed
	case r.Allowed:
		return allowed
	}
	return denied
}

// Metrics measure the reviews.
type Metrics struct {
	reviews scrape.Counters
	seconds scrape.Histogram
}

func (m *Metrics) start(route string) {
	for _, r := range []result{allowed, denied, failed} {
		m.reviews.Add(0, "route", route, "result", string(r))
	}
}

func (m *Metrics) count(route string, r result) {
	m.reviews.Add(1, "route", route, "result", string(r))
}

// AddTo writes them on a page.
func (m *Metrics) AddTo(page scrape.Page) {
	page.Counters("corral_webhook_reviews_total", "Admission reviews, by route and result.", &m.reviews)
	page.Histogram("corral_webhook_review_seconds", "Time taken to decide a review.", &m.seconds)
}
