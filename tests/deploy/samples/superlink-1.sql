-- The SuperLink's database after one run of umbel 0.1.0 (Flower 1.42), less the bundle's code and the logs.
BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('d9bd9d502cf9');
CREATE TABLE "automation" (
	automation_id INTEGER NOT NULL,
	federation_id VARCHAR NOT NULL,
	flwr_aid VARCHAR NOT NULL,
	series_id BIGINT NOT NULL,
	status VARCHAR NOT NULL,
	created_at TIMESTAMP NOT NULL,
	updated_at TIMESTAMP NOT NULL,
	next_run_at TIMESTAMP NOT NULL,
	fixed_interval BIGINT,
	remaining_runs INTEGER,
	stopped_at TIMESTAMP,
	start_run_request BLOB,
	PRIMARY KEY (automation_id)
);
CREATE TABLE "compacted_contexts" (
	id INTEGER NOT NULL,
	series_id BIGINT NOT NULL,
	through_event_id BIGINT NOT NULL,
	text TEXT NOT NULL,
	created_at TIMESTAMP NOT NULL,
	token_count BIGINT NOT NULL,
	PRIMARY KEY (id),
	UNIQUE (series_id, through_event_id)
);
CREATE TABLE "connector" (
	connector_id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	federation_id VARCHAR NOT NULL,
	connector_ref VARCHAR NOT NULL,
	credentials_json VARCHAR NOT NULL,
	config_json VARCHAR NOT NULL,
	created_at TIMESTAMP NOT NULL,
	deleted_at TIMESTAMP,
	created_by VARCHAR NOT NULL,
	deleted_by VARCHAR
);
CREATE TABLE "connector_oauth_session" (
	oauth_session_id VARCHAR NOT NULL,
	flwr_aid VARCHAR NOT NULL,
	connector_ref VARCHAR NOT NULL,
	state VARCHAR NOT NULL,
	redirect_uri VARCHAR NOT NULL,
	pkce_verifier VARCHAR,
	created_at TIMESTAMP NOT NULL,
	expires_at TIMESTAMP NOT NULL,
	completed_at TIMESTAMP,
	federation_id VARCHAR NOT NULL,
	PRIMARY KEY (oauth_session_id)
);
CREATE TABLE fab (
	fab_hash VARCHAR NOT NULL,
	content BLOB NOT NULL,
	verifications VARCHAR NOT NULL,
	PRIMARY KEY (fab_hash)
);
INSERT INTO "fab" VALUES('0191aa75a1d6e008c9b9790880123d1e0dadb6aa388aae93b32e515ba5d69355',X'','{}');
CREATE TABLE "federation_app" (
	federation_id VARCHAR NOT NULL,
	app_id VARCHAR NOT NULL,
	fab_hash VARCHAR NOT NULL,
	app_type VARCHAR NOT NULL,
	added_by VARCHAR NOT NULL,
	added_at TIMESTAMP NOT NULL,
	is_hub_app BOOLEAN,
	updated_at TIMESTAMP NOT NULL, display_name VARCHAR, description VARCHAR, color VARCHAR,
	PRIMARY KEY (federation_id, app_id)
);
INSERT INTO "federation_app" VALUES('@none/default','@umbel/umbel','0191aa75a1d6e008c9b9790880123d1e0dadb6aa388aae93b32e515ba5d69355','flwr-serverapp','<id:none>','2027-01-08 15:35:26.783393+00:00',0,'2027-01-08 15:35:26.783399+00:00',NULL,'Label a graph that is split over sites, in one exchange and with no training.',NULL);
CREATE TABLE message (
	message_id VARCHAR NOT NULL,
	run_id BIGINT NOT NULL,
	src_node_id BIGINT NOT NULL,
	dst_node_id BIGINT NOT NULL,
	src_task_id BIGINT,
	dst_task_id BIGINT,
	reply_to_message_id VARCHAR,
	group_id VARCHAR NOT NULL,
	created_at DOUBLE NOT NULL,
	ttl DOUBLE NOT NULL,
	message_type VARCHAR NOT NULL,
	expires_at TIMESTAMP NOT NULL,
	cleared BOOLEAN DEFAULT (false) NOT NULL,
	acknowledged_at TIMESTAMP,
	cancelled_at TIMESTAMP,
	PRIMARY KEY (message_id),
	CONSTRAINT ck_message_terminal_timestamps_exclusive CHECK (acknowledged_at IS NULL OR cancelled_at IS NULL),
	CONSTRAINT ck_message_terminal_timestamps_require_cleared CHECK (cleared OR (acknowledged_at IS NULL AND cancelled_at IS NULL)),
	FOREIGN KEY(reply_to_message_id) REFERENCES message (message_id) ON DELETE RESTRICT
);
CREATE TABLE "message_ins" (
	message_id VARCHAR,
	group_id VARCHAR,
	run_id BIGINT,
	src_node_id BIGINT,
	dst_node_id BIGINT,
	reply_to_message_id VARCHAR,
	created_at FLOAT,
	delivered_at VARCHAR,
	ttl FLOAT,
	message_type VARCHAR,
	content BLOB,
	error BLOB,
	UNIQUE (message_id),
	FOREIGN KEY(run_id) REFERENCES run (run_id)
);
CREATE TABLE "message_res" (
	message_id VARCHAR,
	group_id VARCHAR,
	run_id BIGINT,
	src_node_id BIGINT,
	dst_node_id BIGINT,
	reply_to_message_id VARCHAR,
	created_at FLOAT,
	delivered_at VARCHAR,
	ttl FLOAT,
	message_type VARCHAR,
	content BLOB,
	error BLOB,
	UNIQUE (message_id),
	FOREIGN KEY(run_id) REFERENCES run (run_id)
);
CREATE TABLE "node" (
	node_id BIGINT,
	owner_aid VARCHAR,
	owner_name VARCHAR,
	status VARCHAR,
	registered_at VARCHAR,
	last_activated_at VARCHAR,
	last_deactivated_at VARCHAR,
	unregistered_at VARCHAR,
	online_until FLOAT,
	heartbeat_interval FLOAT,
	public_key BLOB, location VARCHAR, name VARCHAR,
	UNIQUE (public_key),
	UNIQUE (node_id)
);
INSERT INTO "node" VALUES(-780671527583015842,'<id:none>','none','online','2027-01-08T15:35:08.241637+00:00','2027-01-08T15:35:16.840769+00:00',NULL,NULL,1799422618.935812,30.0,X'2D2D2D2D2D424547494E205055424C4943204B45592D2D2D2D2D0A4D485977454159484B6F5A497A6A3043415159464B344545414349445967414553712B6E517554486F4A4438337239414674354A514257596436714D4A752F470A762F636F385658757A7A7241466D46654F36663949795074474B4875504552416C745378727751424778552F306D50722F71442F524F72666B66462F764A67360A77576878354242596E654D6664506E536D50314C746E397A4F37394F376353490A2D2D2D2D2D454E44205055424C4943204B45592D2D2D2D2D0A',NULL,'north');
CREATE TABLE nonce_store (
	namespace VARCHAR NOT NULL,
	nonce VARCHAR NOT NULL,
	expires_at FLOAT NOT NULL,
	PRIMARY KEY (namespace, nonce)
);
CREATE TABLE object_children (
	parent_id VARCHAR NOT NULL,
	child_id VARCHAR NOT NULL,
	PRIMARY KEY (parent_id, child_id),
	FOREIGN KEY(child_id) REFERENCES objects (object_id) ON DELETE CASCADE,
	FOREIGN KEY(parent_id) REFERENCES objects (object_id) ON DELETE CASCADE
);
CREATE TABLE object_push_session_pending (
	session_id VARCHAR NOT NULL,
	object_id VARCHAR NOT NULL,
	PRIMARY KEY (session_id, object_id),
	FOREIGN KEY(session_id) REFERENCES object_push_sessions (session_id) ON DELETE CASCADE
);
CREATE TABLE object_push_session_roots (
	session_id VARCHAR NOT NULL,
	root_object_id VARCHAR NOT NULL,
	PRIMARY KEY (root_object_id),
	FOREIGN KEY(session_id) REFERENCES object_push_sessions (session_id) ON DELETE CASCADE
);
CREATE TABLE object_push_sessions (
	session_id VARCHAR NOT NULL,
	run_id BIGINT NOT NULL,
	expires_at TIMESTAMP NOT NULL,
	pending_count INTEGER NOT NULL,
	PRIMARY KEY (session_id)
);
CREATE TABLE "objects" (
	object_id VARCHAR,
	content BLOB,
	is_available INTEGER DEFAULT '0' NOT NULL,
	ref_count INTEGER DEFAULT '0' NOT NULL,
	PRIMARY KEY (object_id),
	CONSTRAINT ck_objects_is_available CHECK (is_available IN (0, 1)),
	CONSTRAINT ck_objects_ref_count_nonnegative CHECK (ref_count >= 0)
);
CREATE TABLE objectstore_locks (
	lock_id VARCHAR NOT NULL,
	lock_value INTEGER DEFAULT '0' NOT NULL,
	PRIMARY KEY (lock_id)
);
INSERT INTO "objectstore_locks" VALUES('mutation',0);
CREATE TABLE "run" (
	run_id BIGINT,
	fab_id VARCHAR,
	fab_version VARCHAR,
	fab_hash VARCHAR,
	override_config VARCHAR,
	federation_id VARCHAR,
	flwr_aid VARCHAR,
	bytes_sent BIGINT DEFAULT '0',
	bytes_recv BIGINT DEFAULT '0',
	clientapp_runtime FLOAT DEFAULT '0.0',
	federation_config VARCHAR,
	usage_reported_at VARCHAR DEFAULT ('') NOT NULL,
	primary_task_id BIGINT NOT NULL,
	series_id BIGINT,
	UNIQUE (run_id)
);
INSERT INTO "run" VALUES(-812951239831111041,'umbel/umbel','0.1.0','0191aa75a1d6e008c9b9790880123d1e0dadb6aa388aae93b32e515ba5d69355','{}','@none/default','<id:none>',54063,52598,6.5036818981170654,NULL,'',-6172145568619675796,2660454887642415334);
CREATE TABLE run_connector (
	run_id BIGINT NOT NULL,
	connector_id INTEGER NOT NULL,
	PRIMARY KEY (run_id, connector_id)
);
CREATE TABLE "run_objects" (
	run_id BIGINT NOT NULL,
	object_id VARCHAR NOT NULL,
	PRIMARY KEY (run_id, object_id),
	FOREIGN KEY(object_id) REFERENCES objects (object_id) ON DELETE CASCADE
);
CREATE TABLE "run_series" (
	series_id BIGINT NOT NULL,
	federation_id VARCHAR NOT NULL,
	description VARCHAR,
	created_at TIMESTAMP NOT NULL,
	updated_at TIMESTAMP NOT NULL,
	is_agent BOOLEAN NOT NULL,
	PRIMARY KEY (series_id)
);
INSERT INTO "run_series" VALUES(2660454887642415334,'@none/default',NULL,'2027-01-08 15:35:26.820791+00:00','2027-01-08 15:35:26.820791+00:00',0);
CREATE TABLE series_context (
	series_id BIGINT NOT NULL,
	context BLOB,
	PRIMARY KEY (series_id)
);
INSERT INTO "series_context" VALUES(2660454887642415334,X'08FFF49C91F9A4F4DBF401100122002A0B0A056C6162656C120272002A130A0D756E6B6E6F776E2D6E6F646573120272002A0D0A07636F6D70617265120272002A0B0A056E6F646573120272002A0F0A09706172746974696F6E120272002A0E0A08646561646C696E65120272002A0D0A07657073696C6F6E120272002A0B0A0564656C7461120272002A0B0A057369746573120272002A0D0A07646563696D616C120272002A150A0F6D696E2D636C6173732D636F756E74120272002A0C0A0661747461636B120272002A0D0A07726561646F7574120272002A0F0A0961747461636B657273120272002A0A0A0473656564120272002A0A0A0462657461120272002A0C0A06707265736574120272002A0B0A056564676573120272002A0B0A05726F756E64120272002A0C0A06737461676564120272002A0D0A07636C6173736573120272002A0A0A0464617461120272002A0C0A0671756F72756D120272002A0C0A066D61736B6564120268002A0E0A087374726174656779120272002A270A076D656D62657273121C721A6E6F7274683D31373636363037323534363132363533353737342A0C0A06756E7365656E120272002A0F0A0961732D73746F726564120272002A0B0A05616C706861120272002A0A0A0474657874120272002A0B0A0567616D6D61120272002A130A0D666561747572652D6E6F697365120272002A0E0A086665617475726573120272002A0A0A04686F7073120272002A080A026964120272002A0C0A06656E67696E65120272002A090A036F7574120272002A100A0A656467652D6E6F697365120272002A0C0A06706172616D731202720030E68183B7FEB3F5F524');
CREATE TABLE series_runs (
	id INTEGER NOT NULL,
	series_id BIGINT NOT NULL,
	run_id BIGINT NOT NULL,
	PRIMARY KEY (id),
	UNIQUE (run_id)
);
INSERT INTO "series_runs" VALUES(1,2660454887642415334,-812951239831111041);
CREATE TABLE task (
	task_id BIGINT NOT NULL,
	type VARCHAR NOT NULL,
	run_id BIGINT NOT NULL,
	fab_hash VARCHAR,
	model_ref VARCHAR,
	connector_ref VARCHAR,
	token VARCHAR,
	active_until TIMESTAMP,
	pending_at TIMESTAMP NOT NULL,
	starting_at TIMESTAMP,
	running_at TIMESTAMP,
	finished_at TIMESTAMP,
	sub_status VARCHAR DEFAULT '' NOT NULL,
	details VARCHAR DEFAULT '' NOT NULL, connector_id INTEGER,
	UNIQUE (task_id)
);
INSERT INTO "task" VALUES(-6172145568619675796,'flwr-serverapp',-812951239831111041,'0191aa75a1d6e008c9b9790880123d1e0dadb6aa388aae93b32e515ba5d69355',NULL,NULL,NULL,NULL,'2027-01-08 15:35:26.820753+00:00','2027-01-08 15:35:27.334435+00:00','2027-01-08 15:35:30.655554+00:00','2027-01-08 15:36:02.554305+00:00','completed','',NULL);
CREATE TABLE task_event (
	id INTEGER NOT NULL,
	timestamp TIMESTAMP NOT NULL,
	run_id BIGINT NOT NULL,
	task_id BIGINT NOT NULL,
	event VARCHAR NOT NULL,
	data VARCHAR NOT NULL,
	PRIMARY KEY (id),
	FOREIGN KEY(task_id) REFERENCES task (task_id)
);
CREATE TABLE task_logs (
	timestamp FLOAT NOT NULL,
	task_id BIGINT NOT NULL,
	log VARCHAR NOT NULL,
	FOREIGN KEY(task_id) REFERENCES task (task_id)
);
CREATE TABLE task_message (
	message_id VARCHAR NOT NULL,
	run_id BIGINT NOT NULL,
	src_task_id BIGINT NOT NULL,
	dst_task_id BIGINT NOT NULL,
	reply_to_message_id VARCHAR,
	created_at FLOAT NOT NULL,
	ttl FLOAT NOT NULL,
	message_type VARCHAR NOT NULL,
	content BLOB,
	error BLOB,
	PRIMARY KEY (message_id),
	FOREIGN KEY(dst_task_id) REFERENCES task (task_id),
	FOREIGN KEY(src_task_id) REFERENCES task (task_id)
);
CREATE TABLE task_usage (
	id INTEGER NOT NULL,
	run_id BIGINT NOT NULL,
	task_id BIGINT NOT NULL,
	input_tokens BIGINT,
	output_tokens BIGINT,
	total_tokens BIGINT,
	usage_type VARCHAR NOT NULL,
	created_at TIMESTAMP NOT NULL,
	reported_at TIMESTAMP, provider VARCHAR DEFAULT 'unknown' NOT NULL,
	PRIMARY KEY (id),
	FOREIGN KEY(task_id) REFERENCES task (task_id)
);
CREATE INDEX idx_nonce_store_expires_at ON nonce_store (expires_at);
CREATE INDEX idx_task_run_id ON task (run_id);
CREATE INDEX idx_task_token ON task (token);
CREATE INDEX idx_task_active_until ON task (active_until);
CREATE INDEX idx_task_logs_task_id_timestamp ON task_logs (task_id, timestamp);
CREATE INDEX idx_task_message_dst_task_id_created_at ON task_message (dst_task_id, created_at);
CREATE INDEX idx_task_message_run_id ON task_message (run_id);
CREATE INDEX idx_node_status ON node (status);
CREATE INDEX idx_online_until ON node (online_until);
CREATE INDEX idx_node_owner_aid ON node (owner_aid);
CREATE INDEX idx_task_event_run_id_id ON task_event (run_id, id);
CREATE INDEX idx_task_event_task_id ON task_event (task_id);
CREATE INDEX idx_series_runs_series_id ON series_runs (series_id);
CREATE UNIQUE INDEX idx_message_res_reply_to_message_id_unique ON message_res (reply_to_message_id);
CREATE INDEX idx_task_usage_reported_at ON task_usage (reported_at);
CREATE INDEX idx_task_usage_run_id ON task_usage (run_id);
CREATE INDEX idx_task_usage_task_id ON task_usage (task_id);
CREATE INDEX idx_run_series_id ON run (series_id);
CREATE INDEX idx_object_push_sessions_expires_at ON object_push_sessions (expires_at);
CREATE INDEX idx_object_push_sessions_run_id ON object_push_sessions (run_id);
CREATE INDEX idx_object_push_session_pending_object_id_session_id ON object_push_session_pending (object_id, session_id);
CREATE INDEX idx_object_push_session_roots_session_id ON object_push_session_roots (session_id);
CREATE INDEX idx_automation_status_next_run_at ON automation (status, next_run_at);
CREATE INDEX idx_automation_federation_id_status_updated_at ON automation (federation_id, status, updated_at);
CREATE INDEX idx_federation_app_federation_id_added_at ON federation_app (federation_id, added_at);
CREATE INDEX idx_federation_app_app_id_federation_id ON federation_app (app_id, federation_id);
CREATE INDEX idx_message_pending_dst_created_at ON message (dst_node_id, created_at, message_id) WHERE cleared IS 0;
CREATE INDEX idx_message_pending_dst_run_created_at ON message (dst_node_id, run_id, created_at, message_id) WHERE cleared IS 0;
CREATE INDEX idx_message_pending_run_id ON message (run_id) WHERE cleared IS 0;
CREATE INDEX idx_message_reply_to_message_id ON message (reply_to_message_id);
CREATE INDEX idx_compacted_contexts_series_id_id ON compacted_contexts (series_id, id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('connector',0);
COMMIT;
