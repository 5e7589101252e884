package report

import "github.com/corral-nri/corral/config"

func localityOf(pool *config.Pool) string {
	if pool.Locality == config.LocalityNone {
		return ""
	}
	return pool.Locality.String()
}
