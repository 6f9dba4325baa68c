// Package cloud implements object.Bucket for Google Cloud Storage (GCS) and Azure.
//
// iceberg-go turns Iceberg's properties into Google's or Microsoft's client, and
// this package then calls that client directly. It bypasses the portable layer
// that iceberg-go puts on top, because that layer renames keys with a "%" on Azure,
// and reports a denial, a missing bucket and an unknown host as a missing file.
//
// The two clients bring in some 400 packages. The build tag sinter_quick leaves
// them out, for faster builds during development. Such a binary refuses these
// stores' locations and properties: see quick.go.
package cloud

import (
	icebergio "github.com/apache/iceberg-go/io"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/props"
)

var (
	// propertyKeys are the properties that are handed on to iceberg-go.
	propertyKeys = []string{
		icebergio.GCSEndpoint,
		icebergio.GCSServiceHost,
		icebergio.GCSKeyPath,
		icebergio.GCSJSONKey,
		icebergio.GCSCredType,
		icebergio.GCSUseJSONAPI,
		icebergio.GCSOAuthToken,
		icebergio.GCSOAuthExpiresAt,
		icebergio.GCSNoAuth,
		icebergio.ADLSSharedKeyAccountName,
		icebergio.ADLSSharedKeyAccountKey,
		icebergio.ADLSEndpoint,
		icebergio.ADLSProtocol,
		icebergio.ADLSManagedIdentityEnabled,
		icebergio.ADLSClientID,
	}
	// accountPrefixes begin the keys of the properties that end in an Azure account or host.
	accountPrefixes = []string{icebergio.ADLSSasTokenPrefix, icebergio.ADLSConnectionStringPrefix}
	// booleanKeys are the properties that must be true or false.
	booleanKeys = []string{icebergio.GCSUseJSONAPI, icebergio.GCSNoAuth, icebergio.ADLSManagedIdentityEnabled}
)

// readProperties returns the properties of GCS and Azure that the user has set.
func readProperties(p *props.Set) (map[string]string, error) {
	properties := p.Pick(propertyKeys...)
	for _, prefix := range accountPrefixes {
		for account, value := range p.Under(prefix) {
			properties[prefix+account] = value
		}
	}

	for _, key := range booleanKeys {
		if value, ok := properties[key]; ok && value != "true" && value != "false" {
			return nil, fault.Errorf(fault.ErrInvalid, "%s is %q; give true or false", key, value)
		}
	}
	return properties, nil
}
