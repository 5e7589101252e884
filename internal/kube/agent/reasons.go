package agent

// A reason is an event's, and a label of the metric that counts them.
type reason string

// Of events about a pod.
const (
	placed          reason = "Placed"
	refused         reason = "Refused"
	unplaced        reason = "Unplaced"
	unpinned        reason = "Unpinned"
	repinned        reason = "Repinned"
	restartAtRisk   reason = "RestartAtRisk"
	degraded        reason = "Degraded"
	resizeRefused   reason = "ResizeRefused"
	resizeIgnored   reason = "ResizeIgnored"
	evicted         reason = "Evicted"
	evictionRefused reason = "EvictionRefused"
)

// Of events about the node. Koordinator's settings bring a few of their own.
const (
	poolsRejected     reason = "PoolsRejected"
	poolsMissing      reason = "PoolsMissing"
	poolOverfilled    reason = "PoolOverfilled"
	standingBack      reason = "StandingBack"
	crdMissing        reason = "CRDMissing"
	policyNotEnforced reason = "PolicyNotEnforced"
	offerContested    reason = "OfferContested"
	claimsNotServed   reason = "ClaimsNotServed"
)

var reasons = []reason{
	placed, refused, unplaced, unpinned, repinned, restartAtRisk, degraded, resizeRefused, resizeIgnored, evicted,
	evictionRefused, poolsRejected, poolsMissing, poolOverfilled, standingBack,
	crdMissing, policyNotEnforced, offerContested, claimsNotServed,
}
