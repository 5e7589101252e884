package plugin

import (
	"context"

	"github.com/sirupsen/logrus"
)

// quietLogger demotes the stub's running commentary. What matters comes back as an error.
type quietLogger struct{}

func (quietLogger) Debugf(_ context.Context, format string, args ...any) {
	logrus.Debugf(format, args...)
}
func (quietLogger) Infof(_ context.Context, format string, args ...any) {
	logrus.Debugf(format, args...)
}
func (quietLogger) Warnf(_ context.Context, format string, args ...any) {
	logrus.Debugf(format, args...)
}
func (quietLogger) Errorf(_ context.Context, format string, args ...any) {
	logrus.Errorf(format, args...)
}
