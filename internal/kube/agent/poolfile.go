package agent

import "github.com/corral-nri/corral/config"

// A poolFile parses the daemon's pool file only when it changes. Each loop that needs one has its own.
type poolFile struct {
	parsed *config.Config
}

// read returns the last file that it could parse, or the defaults.
func (p *poolFile) read(file config.File) *config.Config {
	if p.parsed == nil {
		p.parsed = config.Default()
	}
	if file == p.parsed.File {
		return p.parsed
	}
	if cfg, _ := file.Parse(); cfg != nil { // the daemon reports the problems
		p.parsed = cfg
	}
	return p.parsed
}
