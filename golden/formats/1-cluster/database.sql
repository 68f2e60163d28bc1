--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: policygate; Type: SCHEMA; Schema: -; Owner: -
--

CREATE SCHEMA policygate;


--
-- Name: add_piece(text, text, text, integer, bytea, bigint); Type: FUNCTION; Schema: policygate; Owner: -
--

CREATE FUNCTION policygate.add_piece(_blob text, _tenant text, _kind text, _number integer, _bytes bytea, _quota bigint) RETURNS boolean
    LANGUAGE plpgsql
    AS $$ begin
  insert into blobs (id, tenant, kind, size) values (_blob, _tenant, _kind, length(_bytes)) on conflict (id)
    do update set size = blobs.size + length(_bytes), touched = now();
  if _quota < (select taken from upload_rooms where tenant = _tenant) then
    update blobs set is_discarded = true where id = _blob;
    return false;
  end if;
  insert into pieces values (_blob, _number, _bytes);
  return true;
end $$;


--
-- Name: claim_job(text, bigint, bigint, text, text, text, text, text, boolean, bigint, text, bytea, boolean, double precision, bigint, bigint, bigint); Type: FUNCTION; Schema: policygate; Owner: -
--

CREATE FUNCTION policygate.claim_job(_member text, _instance bigint, _revocations bigint, _id text, _claim text, _tenant text, _caller text, _policy text, _is_session boolean, _created bigint, _state text, _record bytea, _wants_turn boolean, _per_minute double precision, _most_pending bigint, _most_running bigint, _keep_bytes bigint, OUT ruling text, OUT amount bigint) RETURNS record
    LANGUAGE plpgsql
    AS $$
declare
  _spent float8;
begin
  if not is_current(_member, _instance, _revocations) then ruling := 'stale'; return; end if;
  insert into callers values (_caller, 0, now()) on conflict do nothing;
  select greatest(0, spent - greatest(0, extract(epoch from now() - spent_at)) / 60 * _per_minute)
    into _spent from callers where name = _caller for update;
  if exists (select from jobs where id = _id) then ruling := 'exists'; return; end if;
  select count(*) into amount from jobs where caller = _caller and ended is null and state <> 'running';
  if amount >= _most_pending then ruling := 'pending'; return; end if;
  if _spent + 1 > _per_minute then
    ruling := 'rate';
    amount := ceil((_spent + 1 - _per_minute) * 60 / _per_minute);
    return;
  end if;
  if (select kept_bytes from tenants where name = _tenant) >= _keep_bytes then ruling := 'full'; return; end if;
  ruling := case when _wants_turn and has_turn(_caller, _is_session, _created, _most_running)
    then 'turn' else 'claimed' end;
  insert into jobs (id, tenant, caller, policy, is_session, created, owner, claim, state, record)
    values (_id, _tenant, _caller, _policy, _is_session, _created, _member, _claim,
            case ruling when 'turn' then 'running' else _state end, _record)
    on conflict do nothing;
  if not found then ruling := 'exists'; return; end if;
  update callers set spent = _spent + 1, spent_at = now() where name = _caller;
end $$;


--
-- Name: count_kept(text, bigint, bigint); Type: FUNCTION; Schema: policygate; Owner: -
--

CREATE FUNCTION policygate.count_kept(_tenant text, _jobs bigint, _bytes bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$ begin
  insert into tenants as t values (_tenant, _jobs, _bytes) on conflict (name)
    do update set kept_jobs = t.kept_jobs + _jobs, kept_bytes = t.kept_bytes + _bytes;
end $$;


--
-- Name: count_upload(); Type: FUNCTION; Schema: policygate; Owner: -
--

CREATE FUNCTION policygate.count_upload() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ begin
  insert into upload_rooms as r values (new.tenant, room_of(new) - coalesce(room_of(old), 0))
    on conflict (tenant) do update set taken = r.taken + excluded.taken;
  return null;
end $$;


--
-- Name: discard_unused_layers(); Type: FUNCTION; Schema: policygate; Owner: -
--

CREATE FUNCTION policygate.discard_unused_layers() RETURNS void
    LANGUAGE sql
    AS $$
  update blobs set is_discarded = true
  where kind = 'layer' and name is not null and not is_discarded and touched < now() - interval '1 min'
    and not exists (select from layers where layers.tenant = blobs.tenant and digest = blobs.name)
$$;


--
-- Name: drop_results(text[]); Type: FUNCTION; Schema: policygate; Owner: -
--

CREATE FUNCTION policygate.drop_results(_ids text[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
declare
  _row record;
begin
  delete from outputs where job = any (_ids);
  for _row in
    with gone as (
      update jobs set is_kept = false, record = null, parcel = null where id = any (_ids) and is_kept
        returning id, tenant, kept_bytes),
    discarded as (
      update blobs set is_discarded = true from gone
        where blobs.tenant = gone.tenant and kind = 'result' and name = gone.id collate "default" and not is_discarded)
    select tenant, count(*) as jobs, sum(kept_bytes)::bigint as bytes from gone group by tenant order by tenant
  loop
    perform count_kept(_row.tenant, -_row.jobs, -_row.bytes);
  end loop;
end $$;


--
-- Name: has_turn(text, boolean, bigint, bigint); Type: FUNCTION; Schema: policygate; Owner: -
--

CREATE FUNCTION policygate.has_turn(_caller text, _is_session boolean, _created bigint, _most bigint) RETURNS boolean
    LANGUAGE plpgsql
    AS $$ begin
  return _most > (
    select count(*) from jobs
    where caller = _caller and ended is null and is_session = _is_session
      and (state = 'running' or (state = 'queued' and asked > now() - interval '500 ms'
                                 and created < least(_created, extract(epoch from now()) * 1000 - 1000))));
end $$;


--
-- Name: is_current(text, bigint, bigint); Type: FUNCTION; Schema: policygate; Owner: -
--

CREATE FUNCTION policygate.is_current(_member text, _instance bigint, _revocations bigint) RETURNS boolean
    LANGUAGE plpgsql STABLE
    AS $$ begin
  return _revocations = (select revocations from cluster)
    and exists (select from members where id = _member and instance = _instance and not is_lost);
end $$;


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: members; Type: TABLE; Schema: policygate; Owner: -
--

CREATE TABLE policygate.members (
    id text NOT NULL,
    host_key text NOT NULL,
    name text NOT NULL,
    address text NOT NULL,
    instance bigint NOT NULL,
    joined timestamp with time zone DEFAULT now() NOT NULL,
    seen timestamp with time zone DEFAULT now() NOT NULL,
    lease interval NOT NULL,
    lost_after interval NOT NULL,
    is_serving boolean DEFAULT false NOT NULL,
    is_lost boolean DEFAULT false NOT NULL,
    is_revoked boolean DEFAULT false NOT NULL,
    takes_work boolean DEFAULT false NOT NULL,
    free_jobs integer DEFAULT 0 NOT NULL,
    free_sessions integer DEFAULT 0 NOT NULL,
    revocations bigint DEFAULT 0 NOT NULL,
    log_sequence bigint DEFAULT 0 NOT NULL,
    log_digest text DEFAULT ''::text NOT NULL
);


--
-- Name: is_up(policygate.members); Type: FUNCTION; Schema: policygate; Owner: -
--

CREATE FUNCTION policygate.is_up(member policygate.members) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$ select member.is_serving and not member.is_lost and member.seen > now() - member.lease $$;


--
-- Name: lose_jobs(text[]); Type: FUNCTION; Schema: policygate; Owner: -
--

CREATE FUNCTION policygate.lose_jobs(_ids text[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
declare
  _row record;
begin
  for _row in
    with lost as (
      update jobs set state = case state when 'running' then 'uncertain' else 'rejected' end,
          ended = now(), is_lost = true
        where id = any (_ids) and ended is null returning tenant)
    select tenant, count(*) as jobs from lost group by tenant order by tenant
  loop
    perform count_kept(_row.tenant, _row.jobs, 0);
  end loop;
end $$;


--
-- Name: name_blob(text, text, text, text, integer); Type: FUNCTION; Schema: policygate; Owner: -
--

CREATE FUNCTION policygate.name_blob(_blob text, _tenant text, _kind text, _name text, _pieces integer) RETURNS boolean
    LANGUAGE plpgsql
    AS $$ begin
  perform pg_advisory_xact_lock(hashtext('policygate blobs'), hashtext(_tenant));
  update blobs set touched = now() where tenant = _tenant and kind = _kind and name = _name and not is_discarded;
  if found then
    update blobs set is_discarded = true where id = _blob;
    return true;
  end if;
  update blobs set name = _name, touched = now()
    where id = _blob and not is_discarded and _pieces = (select count(*) from pieces where blob = _blob);
  return found;
end $$;


--
-- Name: put_job(text, text, text, text, text, boolean, bigint, text, bytea, boolean, boolean, integer, bigint, bytea, text[]); Type: FUNCTION; Schema: policygate; Owner: -
--

CREATE FUNCTION policygate.put_job(_member text, _id text, _tenant text, _caller text, _policy text, _is_session boolean, _created bigint, _state text, _record bytea, _has_ended boolean, _accepted boolean, _denials integer, _kept_bytes bigint, _parcel bytea, _outputs text[]) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
declare
  _job record;
begin
  insert into jobs (id, tenant, caller, policy, is_session, created, owner, claim, state)
    values (_id, _tenant, _caller, _policy, _is_session, _created, _member, '', _state) on conflict do nothing;
  select owner, ended, is_lost, is_kept into _job from jobs where id = _id for update;
  if _job.owner <> _member or (_job.ended is not null and not (_job.is_lost and _job.is_kept and _has_ended)) then
    return false;
  end if;
  update jobs set state = _state, record = _record, ended = case when _has_ended then now() end, is_lost = false,
      accepted = _accepted, denials = _denials, kept_bytes = _kept_bytes, parcel = _parcel
    where id = _id;
  if _has_ended then
    insert into outputs select _id, unnest(_outputs), _tenant on conflict do nothing;
    perform count_kept(_tenant, (_job.ended is null)::int, _kept_bytes);
  end if;
  return true;
end $$;


--
-- Name: revoke_for_all(text, text, text); Type: FUNCTION; Schema: policygate; Owner: -
--

CREATE FUNCTION policygate.revoke_for_all(_kind text, _subject text, _detail text) RETURNS void
    LANGUAGE plpgsql
    AS $$
declare
  _tenant text;
  _digests text[];
begin
  perform from cluster for update;
  if exists (select from revocations where kind = _kind and subject = _subject) then return; end if;
  if _kind = 'job' then
    select min(tenant), array_agg(digest) into _tenant, _digests from layers where job = _subject;
    delete from layers where tenant = _tenant and (digest = any (_digests) or sources && _digests);
    perform discard_unused_layers();
    _detail := coalesce(_tenant || ' ' || array_to_string(_digests, ' '), '');
  end if;
  if _kind = 'key' then
    update members set is_revoked = true, is_lost = true where id = _subject;
    perform lose_jobs(array(select id from jobs where ended is null and owner = _subject));
  end if;
  update cluster set revocations = revocations + 1;
  insert into revocations select revocations, _kind, _subject, _detail from cluster;
end $$;


--
-- Name: blobs; Type: TABLE; Schema: policygate; Owner: -
--

CREATE TABLE policygate.blobs (
    id text NOT NULL,
    tenant text NOT NULL,
    kind text NOT NULL,
    name text,
    size bigint NOT NULL,
    touched timestamp with time zone DEFAULT now() NOT NULL,
    is_discarded boolean DEFAULT false NOT NULL
);


--
-- Name: room_of(policygate.blobs); Type: FUNCTION; Schema: policygate; Owner: -
--

CREATE FUNCTION policygate.room_of(blob policygate.blobs) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    AS $$ select case when blob.is_discarded then 0 else (blob.size / 4096 + 1) * 4096 end $$;


--
-- Name: sweep(interval, bigint, interval, boolean); Type: FUNCTION; Schema: policygate; Owner: -
--

CREATE FUNCTION policygate.sweep(_keep_for interval, _keep_jobs bigint, _keep_uploads_for interval, _may_lose boolean) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
declare
  _batch constant int := 1000;
  _ids text[];
  _pieces int;
begin
  perform from cluster where swept < now() - interval '1 s' or swept > now() + interval '1 s' for update skip locked;
  if not found then return false; end if;
  if _may_lose then
    select array_agg(id) into _ids from (
      select id from members where not is_lost and seen < now() - lost_after limit 1 for update skip locked) as silent;
    if _ids is not null then
      update members set is_lost = true where id = any (_ids);
      perform lose_jobs(array(select id from jobs where ended is null and owner = any (_ids)));
      return true;
    end if;
  end if;
  update blobs set is_discarded = true where id in (
    (select id from blobs where kind = 'upload' and touched < now() - _keep_uploads_for and name is not null
       and not is_discarded limit _batch)
    union all
    (select id from blobs where name is null and touched < now() - interval '5 min' and not is_discarded limit _batch));
  delete from pieces where ctid = any (array(
    select pieces.ctid from blobs join pieces on blob = id where is_discarded limit 128));
  get diagnostics _pieces = row_count;
  delete from blobs where id = any (array(
    select id from blobs where is_discarded and not exists (select from pieces where blob = id) limit _batch));
  _ids := array(
    select id from jobs
    where is_kept and created < (extract(epoch from now() - _keep_for) * 1000)::bigint and ended < now() - _keep_for
    order by created limit _batch);
  if cardinality(_ids) = 0 then
    _ids := array(
      select oldest.id from tenants, lateral (
        select id from jobs where tenant = tenants.name and is_kept and ended is not null
        order by created limit greatest(0, kept_jobs - _keep_jobs)) as oldest
      where kept_jobs > _keep_jobs limit _batch);
  end if;
  if cardinality(_ids) > 0 then perform drop_results(_ids); end if;
  if _pieces = 128 or cardinality(_ids) = _batch then return true; end if;
  update cluster set swept = now();
  perform set_config('synchronous_commit', 'off', true);
  return false;
end $$;


--
-- Name: take_turn(text, bigint, bigint, text, text, bigint, bigint); Type: FUNCTION; Schema: policygate; Owner: -
--

CREATE FUNCTION policygate.take_turn(_member text, _instance bigint, _revocations bigint, _id text, _caller text, _most_running bigint, _keep_bytes bigint) RETURNS text
    LANGUAGE plpgsql
    AS $$
declare
  _job record;
begin
  if not is_current(_member, _instance, _revocations) then return 'stale'; end if;
  perform from callers where name = _caller for update;
  select tenant, is_session, created, state, owner, ended into _job from jobs where id = _id for update;
  -- A database that was restored lacks the job until its owner has sent it again.
  if not found then return 'claimed'; end if;
  if _job.owner <> _member or _job.ended is not null then return 'gone'; end if;
  if (select kept_bytes from tenants where name = _job.tenant) >= _keep_bytes then return 'full'; end if;
  if _job.state = 'running' then return 'turn'; end if;
  if has_turn(_caller, _job.is_session, _job.created, _most_running) then
    update jobs set state = 'running' where id = _id;
    return 'turn';
  end if;
  perform set_config('synchronous_commit', 'off', true);
  update jobs set asked = now() where id = _id;
  return 'claimed';
end $$;


--
-- Name: callers; Type: TABLE; Schema: policygate; Owner: -
--

CREATE TABLE policygate.callers (
    name text NOT NULL,
    spent double precision NOT NULL,
    spent_at timestamp with time zone NOT NULL
);


--
-- Name: cluster; Type: TABLE; Schema: policygate; Owner: -
--

CREATE TABLE policygate.cluster (
    id text NOT NULL,
    version integer NOT NULL,
    revocations bigint DEFAULT 0 NOT NULL,
    swept timestamp with time zone DEFAULT now() NOT NULL
);


--
-- Name: jobs; Type: TABLE; Schema: policygate; Owner: -
--

CREATE TABLE policygate.jobs (
    id text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL,
    caller text NOT NULL,
    policy text NOT NULL,
    is_session boolean NOT NULL,
    created bigint NOT NULL,
    owner text NOT NULL,
    claim text NOT NULL,
    state text NOT NULL,
    asked timestamp with time zone,
    ended timestamp with time zone,
    is_lost boolean DEFAULT false NOT NULL,
    is_kept boolean DEFAULT true NOT NULL,
    accepted boolean,
    denials integer,
    kept_bytes bigint DEFAULT 0 NOT NULL,
    record bytea,
    parcel bytea
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='20000');
ALTER TABLE ONLY policygate.jobs ALTER COLUMN parcel SET STORAGE EXTERNAL;


--
-- Name: layers; Type: TABLE; Schema: policygate; Owner: -
--

CREATE TABLE policygate.layers (
    job text NOT NULL COLLATE pg_catalog."C",
    output text NOT NULL,
    tenant text NOT NULL,
    digest text NOT NULL,
    sources text[] NOT NULL,
    size bigint NOT NULL,
    owner text NOT NULL,
    used timestamp with time zone DEFAULT now() NOT NULL,
    claim bytea NOT NULL,
    receipt bytea NOT NULL
);


--
-- Name: outputs; Type: TABLE; Schema: policygate; Owner: -
--

CREATE TABLE policygate.outputs (
    job text NOT NULL COLLATE pg_catalog."C",
    digest text NOT NULL,
    tenant text NOT NULL
);


--
-- Name: pieces; Type: TABLE; Schema: policygate; Owner: -
--

CREATE TABLE policygate.pieces (
    blob text NOT NULL,
    number integer NOT NULL,
    bytes bytea NOT NULL
);
ALTER TABLE ONLY policygate.pieces ALTER COLUMN bytes SET STORAGE EXTERNAL;


--
-- Name: revocations; Type: TABLE; Schema: policygate; Owner: -
--

CREATE TABLE policygate.revocations (
    number bigint NOT NULL,
    kind text NOT NULL,
    subject text NOT NULL,
    detail text NOT NULL
);


--
-- Name: tenants; Type: TABLE; Schema: policygate; Owner: -
--

CREATE TABLE policygate.tenants (
    name text NOT NULL,
    kept_jobs bigint NOT NULL,
    kept_bytes bigint NOT NULL
);


--
-- Name: upload_rooms; Type: TABLE; Schema: policygate; Owner: -
--

CREATE TABLE policygate.upload_rooms (
    tenant text NOT NULL,
    taken bigint NOT NULL
);


--
-- Data for Name: blobs; Type: TABLE DATA; Schema: policygate; Owner: -
--

COPY policygate.blobs (id, tenant, kind, name, size, touched, is_discarded) FROM stdin;
114a56d8f67d7e098ddd34bb5466c7fb	agent	layer	2d93625701478368a2d4a7adb8aaa1e1b3fc35a1ccc9081c953c0358facaf5fe	117	2027-01-02 09:06:36.165082+00	f
6b31477dbbc0a3975a3b3e48d58870bd	agent	upload	7af222c67ad3986c6d7ddfae7de30047102133d2b033b9e811d9afa39ea371c6	10	2027-01-02 09:06:36.200325+00	f
\.


--
-- Data for Name: callers; Type: TABLE DATA; Schema: policygate; Owner: -
--

COPY policygate.callers (name, spent, spent_at) FROM stdin;
agent	1	2027-01-02 09:06:35.967012+00
\.


--
-- Data for Name: cluster; Type: TABLE DATA; Schema: policygate; Owner: -
--

COPY policygate.cluster (id, version, revocations, swept) FROM stdin;
61f3907f-5021-42e6-834c-9ef4c5742c73	1	1	2027-01-02 09:06:37.962559+00
\.


--
-- Data for Name: jobs; Type: TABLE DATA; Schema: policygate; Owner: -
--

COPY policygate.jobs (id, tenant, caller, policy, is_session, created, owner, claim, state, asked, ended, is_lost, is_kept, accepted, denials, kept_bytes, record, parcel) FROM stdin;
159aadfe64d2c9122c72a3e1fc76d9dd	agent	agent	maker	f	1798880795966	be72b65cf51ff6e0f0d11e75d9f3fecc944354822f1f1848e4114f7a5feabdf9	1798880795791 809ebd6dbbfc9707	finished	\N	2027-01-02 09:06:36.180953+00	f	t	t	0	20480	\\x7b22617474656d7074223a2234396664623735663364633432356264222c2262756e646c655f646967657374223a227368613235363a30353136616364323438353536333263313664356164333731626132366233373430343138633434623335356636633032356439653833636631623862383335222c2263616c6c6572223a226167656e74222c22636865636b73756d223a227368613235363a30323532373231666636303534663936363965633333643366313262353065373539623838653334643736613232643932323765623666366563333964376236222c22636f7272656c6174696f6e5f6964223a2273616d706c65222c2263726561746564223a22323032372d30312d30325430393a30363a33352e3936365a222c22656e646564223a22323032372d30312d30325430393a30363a33362e3135315a222c2265787069726573223a22323032372d30312d30325430393a32313a33352e3936365a222c22666f726d6174223a312c226a6f625f6964223a223135396161646665363464326339313232633732613365316663373664396464222c226b6570745f6279746573223a32303438302c226e756d626572223a312c22706f6c696379223a226d616b6572222c2270726f706f73616c5f646967657374223a227368613235363a39356330646266343538643137636161313865343562656431643635346564353461366266333136373265303863386138626265313061633337636666616137222c22726571756573745f646967657374223a227368613235363a61643933306232383763616334366335363434643866663937336537356463373336396335346139393463333964653662643261343765653135386337383338222c227374617465223a2266696e6973686564222c2274656e616e74223a226167656e74227d0a	\\x70617263656c20310a642033203020313739383838303739350a6f757466203132203334383720313739383838303739360a726563656970742e6a736f6e7b0a2020227061796c6f6164223a202265794a6664486c775a534936496d68306448427a4f69387661573474644739306279357062793954644746305a57316c626e5176646a45694c434a77636d566b61574e68644755694f6e736959574e6a5a5842305a5751694f6e527964575573496d467763484a76646d567963794936573373696132563558326c6b496a6f695a444d784e6a42684f546c69596d59324e6a41344e54426d4e574d34597a526c4e6a4d325a6a686b593255324d6a637a4e6a51344e7a6c6d596a426c5a4455304e5441785a5745344d6a646c593252694e47513359794973496e4a76624755694f694a6e5958526c64324635496e31644c434a686448526c62584230496a6f694e446c6d5a4749334e57597a5a474d304d6a56695a434973496d4a31626d52735a56396b6157646c633351694f694a7a614745794e5459364d4455784e6d466a5a4449304f4455314e6a4d79597a45325a4456685a444d334d574a684d6a5a694d7a63304d4451784f474d304e47497a4e54566d4e6d4d774d6a566b4f5755344d324e6d4d574934596a677a4e534973496d4a31626d52735a56397a615764755a584a7a496a706265794a725a586c66615751694f694a6c4f57466c59325268596a566d5a5445794e5452694d6a4534597a56694f4441355a4445345a474e6b5a6a4d334d446c6b5a5745324e324e6c5a6d593559544d304e7a41794e544d334e546b305a4467774d7a677a49697769636d39735a534936496e4231596d78706332686c63694a39585377695932786c595735316346396a6232356d61584a745a5751694f6e527964575573496d4e765a4755694f6e73695a476c6e5a584e30496a6f69633268684d6a55324f6a526d4e544e6a5a4745784f474d79596d46684d474d774d7a5530596d49315a6a6c684d32566a596d55315a5751784d6d46694e4751345a544578596d45344e7a4e6a4d6d59784d5445324d5449774d6d49354e4455694c434a6d6157786c637949364d43776963326c365a5639696558526c637949364d483073496d4e7662573168626d51694f6c7369633267694c43497459794973496d4e6b4943397664585137494731725a476c7949433177494852766232787a4c324a7062694230623239736379396c62584230655473675a574e6f6279416e5a574e6f6279426f5a57787362796367506e52766232787a4c32686c624778764f79426a614731765a43417265434230623239736379396f5a577873627a7367624734674c584d674c69347661475673624738676447397662484d76596d6c754c32686c624778764f7942306233566a614341745a4342414d5441774d434230623239736379396f5a577873627a73675a574e6f627942745957526c496c3073496d526c5a334a685a47566b496a7062585377695a475675615746736379493657313073496d56755a47566b496a6f694d6a41794e7930774d5330774d6c51774f546f774e6a6f7a4e6934784d6a6c61496977695a57356d62334a6a5a5751694f6c7369626d46745a584e7759574e6c63794973496d31766457353063794973496d357658324e68634746696157787064476c6c63794973496e4e6c59324e76625841694c434a766347567558325a706247567a496977696257567462334a354969776963484a765932567a6332567a4969776959334231496977695933423158335270625755694c434a735957356b6247396a61313968596d6c664d5445694c434a305a584a746157356862484d69585377695a58687762334a305a575266644738694f6d353162477773496d5a76636d3168644349364d5377696147397a64434936496d4a6c4e7a4a694e6a566a5a6a55785a6d59325a54426d4d4751784d5755334e5751355a6a4e6d5a574e6a4f5451304d7a55304f4449795a6a466d4d5467304f4755304d5445305a6a64684e575a6c59574a6b5a6a6b694c434a70626e423164484d694f6e74394c434a7162324a66615751694f6949784e546c685957526d5a5459305a444a6a4f5445794d6d4d334d6d457a5a54466d597a63325a446c6b5a434973496d787062576c30583256325a5735306379493657313073496d78765a31396f5a57466b496a7037496d52705a32567a64434936496e4e6f595449314e6a6f7a4e7a45304d6d59315a5459314e5451355a6a55794e5463305a545a685a546c6c5a5749314d7a67774d57457a4d54466a4d6d4d324d4745795a6a67335a474d334f575932597a4e6c4d546b354e6d5a68596a4133496977696332567864575675593255694f6a52394c434a745957526c583278686557567963794936573373695a476c6e5a584e30496a6f69633268684d6a55324f6a4a6b4f544d324d6a55334d4445304e7a677a4e6a68684d6d5130595464685a474934595746684d575578596a4e6d597a4d315954466a59324d354d446778597a6b314d324d774d7a55345a6d466a595759315a6d55694c434a6c626e52796157567a496a6f304c434a7664585277645851694f694a306232397363794973496e4e70656d5666596e6c305a584d694f6a457866563073496d3979615764706269493665794a6a595778735a5849694f694a685a32567564434973496d4e76636e4a6c624746306157397558326c6b496a6f69633246746347786c496977696447567559573530496a6f695957646c626e516966537769623356306348563058325a70626d5270626d647a496a70625853776962335630634856306379493657313073496e427662476c6a65534936496d707659694973496e427662476c6a655639325a584a7a61573975496a6f694d434973496e42766333526a6232356b615852706232357a496a70625853776963484a765a334a686256396b6157646c633351694f694a7a614745794e5459365a6a56685a474934596d59774d5441775a5751775a6a686a4e7a63344d6d4e684e5759354d6a67784e4755354d6a49354e544931595452694e4755775a4451774d574e6d4d324a6c5954413559574d354e6a42684e694973496e463159584a68626e5270626d55694f6d353162477773496e4a6c6358566c633352665a476c6e5a584e30496a6f69633268684d6a55324f6d466b4f544d77596a49344e324e68597a5132597a55324e44526b4f475a6d4f54637a5a5463315a474d334d7a5935597a553059546b354e474d7a4f57526c4e6d4a6b4d6d45304e32566c4d545534597a63344d7a67694c434a7a5a57786d5832467763484a76646d566b496a706d5957787a5a53776963335268636e526c5a434936496a49774d6a63744d4445744d444a554d446b364d4459364d7a55754f54677757694973496e4e305a476c75583252705a32567a64434936626e5673624377696447567962576c7559585270623234694f6e73695a47563059576c73496a6f69615851675a5868706447566b49486470644767674d434973496d5634615852665932396b5a5349364d437769636d566863323975496a6f695a5868706447566b4969776963326c6e626d4673496a707564577873665377696457357361584e305a5752665a47567561574673637949364d43776964584e685a3255694f6e7369593342315832317a496a6f784d4377696247396e58324a356447567a496a6f314c434a775a5746725832316c62573979655639696558526c637949364d6a63784e5459304f4377696347566861313977636d396a5a584e7a5a584d694f6a4973496e64686247786662584d694f6a453466537769646d56795a476c6a64484d694f6e736959323974634778705957356a5a534936496e426863334d694c434a6c6547566a64585270623234694f694a7759584e7a49697769623356306348563063794936496e426863334d694c434a7762334e30593239755a476c306157397563794936496e426863334d6966583073496e42795a575270593246305a565235634755694f694a31636d34366347397361574e35597a70795a574e6c615842304f6e59784969776963335669616d566a64434936573373695a476c6e5a584e30496a7037496e4e6f595449314e694936496d466b4f544d77596a49344e324e68597a5132597a55324e44526b4f475a6d4f54637a5a5463315a474d334d7a5935597a553059546b354e474d7a4f57526c4e6d4a6b4d6d45304e32566c4d545534597a63344d7a676966537769626d46745a534936496e4a6c6358566c6333516966537837496d52705a32567a6443493665794a7a614745794e5459694f6949795a446b7a4e6a49314e7a41784e4463344d7a593459544a6b4e474533595752694f4746685954466c4d57497a5a6d4d7a4e57457859324e6a4f5441344d574d354e544e6a4d444d314f475a685932466d4e575a6c496e3073496d3568625755694f694a7359586c6c636942306232397363794a395858303d222c0a2020227061796c6f616454797065223a20226170706c69636174696f6e2f766e642e696e2d746f746f2b6a736f6e222c0a2020227369676e617475726573223a205b0a202020207b0a202020202020226b65796964223a202262653732623635636635316666366530663064313165373564396633666563633934343335343832326631663138343865343131346637613566656162646639222c0a20202020202022736967223a202234596e547a66615050545a6235572f754c386358784a304334706737424362796b6b69456a446a385448496f4d2b6f336f54647347736767674159676b4c66437770665735453933787057673755436a4e74733741413d3d220a202020207d0a20205d0a7d0a662036203020313739383838303739360a737464657272662036203520313739383838303739360a7374646f75746d6164650a656e640a
\.


--
-- Data for Name: layers; Type: TABLE DATA; Schema: policygate; Owner: -
--

COPY policygate.layers (job, output, tenant, digest, sources, size, owner, used, claim, receipt) FROM stdin;
159aadfe64d2c9122c72a3e1fc76d9dd	tools	agent	2d93625701478368a2d4a7adb8aaa1e1b3fc35a1ccc9081c953c0358facaf5fe	{}	20480	be72b65cf51ff6e0f0d11e75d9f3fecc944354822f1f1848e4114f7a5feabdf9	2027-01-02 09:06:36.167681+00	\\x7b2262756e646c655f646967657374223a227368613235363a30353136616364323438353536333263313664356164333731626132366233373430343138633434623335356636633032356439653833636631623862383335222c22646967657374223a227368613235363a32643933363235373031343738333638613264346137616462386161613165316233666333356131636363393038316339353363303335386661636166356665222c22666f726d6174223a312c226a6f625f6964223a223135396161646665363464326339313232633732613365316663373664396464222c226f7574707574223a22746f6f6c73222c22706f6c696379223a226a6f62222c2273656c665f617070726f766564223a66616c73652c227369676e657273223a5b7b226b65795f6964223a2264333136306139396262663636303835306635633863346536333666386463653632373336343837396662306564353435303165613832376563646234643763222c22726f6c65223a2267617465776179227d2c7b226b65795f6964223a2265396165636461623566653132353462323138633562383039643138646364663337303964656136376365666639613334373032353337353934643830333833222c22726f6c65223a227075626c6973686572227d5d2c2273697a655f6279746573223a32303438302c22736f757263655f62756e646c6573223a5b5d2c22736f757263655f6c6179657273223a5b5d2c2274656e616e74223a226167656e74227d	\\x7b0a2020227061796c6f6164223a202265794a6664486c775a534936496d68306448427a4f69387661573474644739306279357062793954644746305a57316c626e5176646a45694c434a77636d566b61574e68644755694f6e736959574e6a5a5842305a5751694f6e527964575573496d467763484a76646d567963794936573373696132563558326c6b496a6f695a444d784e6a42684f546c69596d59324e6a41344e54426d4e574d34597a526c4e6a4d325a6a686b593255324d6a637a4e6a51344e7a6c6d596a426c5a4455304e5441785a5745344d6a646c593252694e47513359794973496e4a76624755694f694a6e5958526c64324635496e31644c434a686448526c62584230496a6f694e446c6d5a4749334e57597a5a474d304d6a56695a434973496d4a31626d52735a56396b6157646c633351694f694a7a614745794e5459364d4455784e6d466a5a4449304f4455314e6a4d79597a45325a4456685a444d334d574a684d6a5a694d7a63304d4451784f474d304e47497a4e54566d4e6d4d774d6a566b4f5755344d324e6d4d574934596a677a4e534973496d4a31626d52735a56397a615764755a584a7a496a706265794a725a586c66615751694f694a6c4f57466c59325268596a566d5a5445794e5452694d6a4534597a56694f4441355a4445345a474e6b5a6a4d334d446c6b5a5745324e324e6c5a6d593559544d304e7a41794e544d334e546b305a4467774d7a677a49697769636d39735a534936496e4231596d78706332686c63694a39585377695932786c595735316346396a6232356d61584a745a5751694f6e527964575573496d4e765a4755694f6e73695a476c6e5a584e30496a6f69633268684d6a55324f6a526d4e544e6a5a4745784f474d79596d46684d474d774d7a5530596d49315a6a6c684d32566a596d55315a5751784d6d46694e4751345a544578596d45344e7a4e6a4d6d59784d5445324d5449774d6d49354e4455694c434a6d6157786c637949364d43776963326c365a5639696558526c637949364d483073496d4e7662573168626d51694f6c7369633267694c43497459794973496d4e6b4943397664585137494731725a476c7949433177494852766232787a4c324a7062694230623239736379396c62584230655473675a574e6f6279416e5a574e6f6279426f5a57787362796367506e52766232787a4c32686c624778764f79426a614731765a43417265434230623239736379396f5a577873627a7367624734674c584d674c69347661475673624738676447397662484d76596d6c754c32686c624778764f7942306233566a614341745a4342414d5441774d434230623239736379396f5a577873627a73675a574e6f627942745957526c496c3073496d526c5a334a685a47566b496a7062585377695a475675615746736379493657313073496d56755a47566b496a6f694d6a41794e7930774d5330774d6c51774f546f774e6a6f7a4e6934784d6a6c61496977695a57356d62334a6a5a5751694f6c7369626d46745a584e7759574e6c63794973496d31766457353063794973496d357658324e68634746696157787064476c6c63794973496e4e6c59324e76625841694c434a766347567558325a706247567a496977696257567462334a354969776963484a765932567a6332567a4969776959334231496977695933423158335270625755694c434a735957356b6247396a61313968596d6c664d5445694c434a305a584a746157356862484d69585377695a58687762334a305a575266644738694f6d353162477773496d5a76636d3168644349364d5377696147397a64434936496d4a6c4e7a4a694e6a566a5a6a55785a6d59325a54426d4d4751784d5755334e5751355a6a4e6d5a574e6a4f5451304d7a55304f4449795a6a466d4d5467304f4755304d5445305a6a64684e575a6c59574a6b5a6a6b694c434a70626e423164484d694f6e74394c434a7162324a66615751694f6949784e546c685957526d5a5459305a444a6a4f5445794d6d4d334d6d457a5a54466d597a63325a446c6b5a434973496d787062576c30583256325a5735306379493657313073496d78765a31396f5a57466b496a7037496d52705a32567a64434936496e4e6f595449314e6a6f7a4e7a45304d6d59315a5459314e5451355a6a55794e5463305a545a685a546c6c5a5749314d7a67774d57457a4d54466a4d6d4d324d4745795a6a67335a474d334f575932597a4e6c4d546b354e6d5a68596a4133496977696332567864575675593255694f6a52394c434a745957526c583278686557567963794936573373695a476c6e5a584e30496a6f69633268684d6a55324f6a4a6b4f544d324d6a55334d4445304e7a677a4e6a68684d6d5130595464685a474934595746684d575578596a4e6d597a4d315954466a59324d354d446778597a6b314d324d774d7a55345a6d466a595759315a6d55694c434a6c626e52796157567a496a6f304c434a7664585277645851694f694a306232397363794973496e4e70656d5666596e6c305a584d694f6a457866563073496d3979615764706269493665794a6a595778735a5849694f694a685a32567564434973496d4e76636e4a6c624746306157397558326c6b496a6f69633246746347786c496977696447567559573530496a6f695957646c626e516966537769623356306348563058325a70626d5270626d647a496a70625853776962335630634856306379493657313073496e427662476c6a65534936496d707659694973496e427662476c6a655639325a584a7a61573975496a6f694d434973496e42766333526a6232356b615852706232357a496a70625853776963484a765a334a686256396b6157646c633351694f694a7a614745794e5459365a6a56685a474934596d59774d5441775a5751775a6a686a4e7a63344d6d4e684e5759354d6a67784e4755354d6a49354e544931595452694e4755775a4451774d574e6d4d324a6c5954413559574d354e6a42684e694973496e463159584a68626e5270626d55694f6d353162477773496e4a6c6358566c633352665a476c6e5a584e30496a6f69633268684d6a55324f6d466b4f544d77596a49344e324e68597a5132597a55324e44526b4f475a6d4f54637a5a5463315a474d334d7a5935597a553059546b354e474d7a4f57526c4e6d4a6b4d6d45304e32566c4d545534597a63344d7a67694c434a7a5a57786d5832467763484a76646d566b496a706d5957787a5a53776963335268636e526c5a434936496a49774d6a63744d4445744d444a554d446b364d4459364d7a55754f54677757694973496e4e305a476c75583252705a32567a64434936626e5673624377696447567962576c7559585270623234694f6e73695a47563059576c73496a6f69615851675a5868706447566b49486470644767674d434973496d5634615852665932396b5a5349364d437769636d566863323975496a6f695a5868706447566b4969776963326c6e626d4673496a707564577873665377696457357361584e305a5752665a47567561574673637949364d43776964584e685a3255694f6e7369593342315832317a496a6f784d4377696247396e58324a356447567a496a6f314c434a775a5746725832316c62573979655639696558526c637949364d6a63784e5459304f4377696347566861313977636d396a5a584e7a5a584d694f6a4973496e64686247786662584d694f6a453466537769646d56795a476c6a64484d694f6e736959323974634778705957356a5a534936496e426863334d694c434a6c6547566a64585270623234694f694a7759584e7a49697769623356306348563063794936496e426863334d694c434a7762334e30593239755a476c306157397563794936496e426863334d6966583073496e42795a575270593246305a565235634755694f694a31636d34366347397361574e35597a70795a574e6c615842304f6e59784969776963335669616d566a64434936573373695a476c6e5a584e30496a7037496e4e6f595449314e694936496d466b4f544d77596a49344e324e68597a5132597a55324e44526b4f475a6d4f54637a5a5463315a474d334d7a5935597a553059546b354e474d7a4f57526c4e6d4a6b4d6d45304e32566c4d545534597a63344d7a676966537769626d46745a534936496e4a6c6358566c6333516966537837496d52705a32567a6443493665794a7a614745794e5459694f6949795a446b7a4e6a49314e7a41784e4463344d7a593459544a6b4e474533595752694f4746685954466c4d57497a5a6d4d7a4e57457859324e6a4f5441344d574d354e544e6a4d444d314f475a685932466d4e575a6c496e3073496d3568625755694f694a7359586c6c636942306232397363794a395858303d222c0a2020227061796c6f616454797065223a20226170706c69636174696f6e2f766e642e696e2d746f746f2b6a736f6e222c0a2020227369676e617475726573223a205b0a202020207b0a202020202020226b65796964223a202262653732623635636635316666366530663064313165373564396633666563633934343335343832326631663138343865343131346637613566656162646639222c0a20202020202022736967223a202234596e547a66615050545a6235572f754c386358784a304334706737424362796b6b69456a446a385448496f4d2b6f336f54647347736767674159676b4c66437770665735453933787057673755436a4e74733741413d3d220a202020207d0a20205d0a7d0a
\.


--
-- Data for Name: members; Type: TABLE DATA; Schema: policygate; Owner: -
--

COPY policygate.members (id, host_key, name, address, instance, joined, seen, lease, lost_after, is_serving, is_lost, is_revoked, takes_work, free_jobs, free_sessions, revocations, log_sequence, log_digest) FROM stdin;
be72b65cf51ff6e0f0d11e75d9f3fecc944354822f1f1848e4114f7a5feabdf9	-----BEGIN PUBLIC KEY-----\nMCowBQYDK2VwAyEAvWPfKrZTJh+oAsev8qJKddr3JsMF8GzuPOd2ofOORBY=\n-----END PUBLIC KEY-----\n	gate-0	127.0.0.1:37329	1798880795791	2027-01-02 09:06:35.920856+00	2027-01-02 09:06:37.972948+00	00:00:05	00:05:00	f	f	f	f	0	0	1	6	1995bd401333b1cdfa060514eef293d7c5dfde7898e50141ea095a49cd8a7584
\.


--
-- Data for Name: outputs; Type: TABLE DATA; Schema: policygate; Owner: -
--

COPY policygate.outputs (job, digest, tenant) FROM stdin;
\.


--
-- Data for Name: pieces; Type: TABLE DATA; Schema: policygate; Owner: -
--

COPY policygate.pieces (blob, number, bytes) FROM stdin;
114a56d8f67d7e098ddd34bb5466c7fb	0	\\x70617263656c20310a642033203020313739383838303739360a62696e6c2039203820313739383838303739360a62696e2f68656c6c6f2e2e2f68656c6c6f642035203020313739383838303739360a656d70747978203520313120313030300a68656c6c6f6563686f2068656c6c6f0a656e640a
6b31477dbbc0a3975a3b3e48d58870bd	0	\\x616e2075706c6f61640a
\.


--
-- Data for Name: revocations; Type: TABLE DATA; Schema: policygate; Owner: -
--

COPY policygate.revocations (number, kind, subject, detail) FROM stdin;
1	bundle	sha256:1111111111111111111111111111111111111111111111111111111111111111	
\.


--
-- Data for Name: tenants; Type: TABLE DATA; Schema: policygate; Owner: -
--

COPY policygate.tenants (name, kept_jobs, kept_bytes) FROM stdin;
agent	1	20480
\.


--
-- Data for Name: upload_rooms; Type: TABLE DATA; Schema: policygate; Owner: -
--

COPY policygate.upload_rooms (tenant, taken) FROM stdin;
agent	4096
\.


--
-- Name: blobs blobs_pkey; Type: CONSTRAINT; Schema: policygate; Owner: -
--

ALTER TABLE ONLY policygate.blobs
    ADD CONSTRAINT blobs_pkey PRIMARY KEY (id);


--
-- Name: callers callers_pkey; Type: CONSTRAINT; Schema: policygate; Owner: -
--

ALTER TABLE ONLY policygate.callers
    ADD CONSTRAINT callers_pkey PRIMARY KEY (name);


--
-- Name: jobs jobs_pkey; Type: CONSTRAINT; Schema: policygate; Owner: -
--

ALTER TABLE ONLY policygate.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (id);


--
-- Name: layers layers_pkey; Type: CONSTRAINT; Schema: policygate; Owner: -
--

ALTER TABLE ONLY policygate.layers
    ADD CONSTRAINT layers_pkey PRIMARY KEY (job, output);


--
-- Name: members members_pkey; Type: CONSTRAINT; Schema: policygate; Owner: -
--

ALTER TABLE ONLY policygate.members
    ADD CONSTRAINT members_pkey PRIMARY KEY (id);


--
-- Name: outputs outputs_pkey; Type: CONSTRAINT; Schema: policygate; Owner: -
--

ALTER TABLE ONLY policygate.outputs
    ADD CONSTRAINT outputs_pkey PRIMARY KEY (job, digest);


--
-- Name: pieces pieces_pkey; Type: CONSTRAINT; Schema: policygate; Owner: -
--

ALTER TABLE ONLY policygate.pieces
    ADD CONSTRAINT pieces_pkey PRIMARY KEY (blob, number);


--
-- Name: revocations revocations_kind_subject_key; Type: CONSTRAINT; Schema: policygate; Owner: -
--

ALTER TABLE ONLY policygate.revocations
    ADD CONSTRAINT revocations_kind_subject_key UNIQUE (kind, subject);


--
-- Name: revocations revocations_pkey; Type: CONSTRAINT; Schema: policygate; Owner: -
--

ALTER TABLE ONLY policygate.revocations
    ADD CONSTRAINT revocations_pkey PRIMARY KEY (number);


--
-- Name: tenants tenants_pkey; Type: CONSTRAINT; Schema: policygate; Owner: -
--

ALTER TABLE ONLY policygate.tenants
    ADD CONSTRAINT tenants_pkey PRIMARY KEY (name);


--
-- Name: upload_rooms upload_rooms_pkey; Type: CONSTRAINT; Schema: policygate; Owner: -
--

ALTER TABLE ONLY policygate.upload_rooms
    ADD CONSTRAINT upload_rooms_pkey PRIMARY KEY (tenant);


--
-- Name: aging_blobs; Type: INDEX; Schema: policygate; Owner: -
--

CREATE INDEX aging_blobs ON policygate.blobs USING btree (kind, touched) WHERE (NOT is_discarded);


--
-- Name: blobs_by_name; Type: INDEX; Schema: policygate; Owner: -
--

CREATE UNIQUE INDEX blobs_by_name ON policygate.blobs USING btree (tenant, kind, name) WHERE (NOT is_discarded);


--
-- Name: discarded_blobs; Type: INDEX; Schema: policygate; Owner: -
--

CREATE INDEX discarded_blobs ON policygate.blobs USING btree (id) WHERE is_discarded;


--
-- Name: jobs_by_tenant; Type: INDEX; Schema: policygate; Owner: -
--

CREATE INDEX jobs_by_tenant ON policygate.jobs USING btree (tenant, created, id) WHERE is_kept;


--
-- Name: jobs_by_time; Type: INDEX; Schema: policygate; Owner: -
--

CREATE INDEX jobs_by_time ON policygate.jobs USING btree (created, id) WHERE is_kept;


--
-- Name: layers_by_digest; Type: INDEX; Schema: policygate; Owner: -
--

CREATE INDEX layers_by_digest ON policygate.layers USING btree (tenant, digest);


--
-- Name: outputs_by_digest; Type: INDEX; Schema: policygate; Owner: -
--

CREATE INDEX outputs_by_digest ON policygate.outputs USING btree (tenant, digest);


--
-- Name: present_members; Type: INDEX; Schema: policygate; Owner: -
--

CREATE INDEX present_members ON policygate.members USING btree (id) WHERE (NOT is_lost);


--
-- Name: unended_jobs; Type: INDEX; Schema: policygate; Owner: -
--

CREATE INDEX unended_jobs ON policygate.jobs USING btree (caller) WHERE (ended IS NULL);


--
-- Name: unfinished_blobs; Type: INDEX; Schema: policygate; Owner: -
--

CREATE INDEX unfinished_blobs ON policygate.blobs USING btree (touched) WHERE ((name IS NULL) AND (NOT is_discarded));


--
-- Name: blobs count_upload; Type: TRIGGER; Schema: policygate; Owner: -
--

CREATE TRIGGER count_upload AFTER INSERT OR UPDATE OF size, is_discarded ON policygate.blobs FOR EACH ROW WHEN ((new.kind = 'upload'::text)) EXECUTE FUNCTION policygate.count_upload();


--
-- PostgreSQL database dump complete
--


