//go:build interop

package places

import (
	"context"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/test/peers"
)

var theGlue = shared(func(ctx context.Context, dir string) (*peers.Glue, error) {
	store, err := theS3()
	if err != nil {
		return nil, err
	}
	place := store.Place()
	place.Warehouse += "-glue"
	return peers.StartGlue(ctx, dir, place)
})

var gluePlace = newPlace("glue_s3", 2, func(context.Context, string) (peers.Place, error) {
	server, err := theGlue()
	if err != nil {
		return peers.Place{}, err
	}
	return server.Place(), nil
})

func TestGlueLostReplies(t *testing.T) {
	t.Parallel()
	direct := gluePlace.database(t)
	proxy, err := peers.StartProxy(direct.site.Properties["glue.endpoint"])
	require.NoError(t, err)
	defer proxy.Close()
	d := direct.through("glue:", map[string]string{"glue.endpoint": proxy.URL})

	// The first try of every other write meets a fault, and so do some reads.
	random := rand.New(rand.NewPCG(9, 9))
	writes := 0
	faults := []peers.Fault{peers.DropReply, peers.Reset, peers.Busy, peers.CutBody}
	reads := peers.Randomly(random, 0.1, faults...)
	proxy.Inject(func(r *http.Request) peers.Fault {
		if strings.HasPrefix(r.Header.Get("X-Amz-Target"), "AWSGlue.Get") {
			return reads(r)
		}
		writes++
		if writes%2 == 0 {
			return peers.NoFault
		}
		return faults[writes/2%len(faults)]
	})
	d.sinter("CREATE TABLE $t (id bigint, part int, s text) TBLPROPERTIES (" + patient + ")")
	require.Zero(t, d.race(4, 6), "Glue's versions settle every outcome")
}

func (d *database) glueClient() *glue.Client {
	return glue.New(glue.Options{
		BaseEndpoint: new(d.site.Properties["glue.endpoint"]), Region: d.site.Properties["client.region"],
		Credentials: credentials.NewStaticCredentialsProvider("any", "any", ""),
	})
}

func TestGlueEntryIsAsJavaWritesIt(t *testing.T) {
	t.Parallel()
	d := gluePlace.database(t)
	entry := func() *types.Table {
		out, err := d.glueClient().GetTable(t.Context(), &glue.GetTableInput{DatabaseName: &d.name, Name: new("t")})
		require.NoError(t, err)
		return out.Table
	}
	d.spark("CREATE TABLE $t " + everyType + " COMMENT 'all types'")
	d.sinter("ALTER TABLE $t DROP COLUMN gone", "ALTER TABLE $t RENAME COLUMN n TO number", "ALTER TABLE $t ADD COLUMN added int COMMENT 'new'")
	ours := entry()
	d.spark("ALTER TABLE $t SET TBLPROPERTIES ('a' = 'b')")
	theirs := entry()
	require.Equal(t, theirs.StorageDescriptor.Columns, ours.StorageDescriptor.Columns)
	require.Equal(t, theirs.StorageDescriptor.Location, ours.StorageDescriptor.Location)
	require.Equal(t, []any{theirs.Description, theirs.TableType}, []any{ours.Description, ours.TableType})
	require.Equal(t, ours.Parameters["metadata_location"], theirs.Parameters["previous_metadata_location"])

	d.sinter("ALTER DATABASE $db SET DBPROPERTIES ('comment' = 'words', 'k' = 'v')")
	require.Subset(t, d.spark("DESCRIBE NAMESPACE EXTENDED $cat.$db").Column("info_value"), []string{"words", "((k,v))"})
}

func TestGlueOtherFormats(t *testing.T) {
	t.Parallel()
	d := gluePlace.database(t)
	d.otherFormats(func(name, dir string) {
		_, err := d.glueClient().CreateTable(t.Context(), &glue.CreateTableInput{DatabaseName: &d.name, TableInput: &types.TableInput{
			Name: &name, TableType: new("EXTERNAL_TABLE"), StorageDescriptor: &types.StorageDescriptor{Location: &dir},
		}})
		require.NoError(t, err)
	})
}
